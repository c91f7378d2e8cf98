// Package install tests Footfall as a user gets it: from the .deb, from the
// tarball and from source, outside the checkout and behind the shipped proxies.
package install
