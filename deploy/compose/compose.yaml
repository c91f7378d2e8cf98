# Footfall on one machine, with the built-in log.
name: footfall

services:
  footfall:
    build: ../..
    restart: unless-stopped
    ports:
      # For a proxy on this machine. Docker's published ports bypass the host's
      # firewall, so widen the first with care, and never the second.
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8081:8081
    volumes:
      - data:/data
      # Exports to S3 build their files here.
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 65536
    stop_grace_period: 30s
    healthcheck:
      # The image has no shell and no curl.
      test: [CMD, /footfall, topics]

volumes:
  data:
