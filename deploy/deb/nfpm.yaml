# deploy/release runs nfpm in the unpacked tarball, so paths start there.
name: footfall
arch: ${GOARCH}
version: ${DEB_VERSION}
version_schema: none
section: web
maintainer: The Footfall Authors
license: Apache-2.0
description: |
  event-tracking gateway with a built-in log
  Takes beacons over HTTP, adds location, device and traffic source, and keeps
  them in a partitioned log for loaders and warehouses to read.
depends:
  - systemd | systemd-standalone-sysusers | systemd-sysusers
recommends:
  - ca-certificates
contents:
  - { src: footfall, dst: /usr/bin/footfall }
  - { src: deploy/systemd/footfall.yaml, dst: /etc/footfall/footfall.yaml, type: config }
  - { src: deploy/systemd/footfall.service, dst: /lib/systemd/system/footfall.service }
  - { src: deploy/systemd/sysusers.conf, dst: /usr/lib/sysusers.d/footfall.conf }
  # Outside /usr/share/doc, which slim systems drop: proxies include these files.
  - { src: deploy, dst: /usr/share/footfall/deploy, type: tree }
  - { src: docs, dst: /usr/share/doc/footfall/docs, type: tree }
  - { src: LICENSE, dst: /usr/share/doc/footfall/copyright }
  - { src: LICENSE, dst: /usr/share/footfall/LICENSE }
  - { src: NOTICE, dst: /usr/share/footfall/NOTICE }
  - { src: THIRD-PARTY-LICENSES, dst: /usr/share/footfall/THIRD-PARTY-LICENSES }
scripts:
  postinstall: ../deb/postinst
  preremove: ../deb/prerm
  postremove: ../deb/postrm
