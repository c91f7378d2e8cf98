# The keys are the flags of `footfall serve --help`. Everyone may read this file:
# secrets go in /etc/footfall/environment, mode 0600, as NAME=value.
data: /var/lib/footfall

# For a proxy on this machine. ":8080" takes beacons from anywhere.
listen: 127.0.0.1:8080
admin-listen: 127.0.0.1:8081

# Without a retention, nothing is ever deleted.
#retention: 400d
#allowed-site: [shop.example]
