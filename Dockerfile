FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /footfall . && deploy/licenses >/THIRD-PARTY-LICENSES && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /footfall /src/LICENSE /src/NOTICE /THIRD-PARTY-LICENSES /
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build --chown=65532:65532 /data /tmp
USER 65532:65532
# A container's loopback cannot be published. Publish 8081 on a private address only.
ENV FOOTFALL_DATA=/data FOOTFALL_ADMIN_LISTEN=:8081
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/footfall"]
CMD ["serve"]
