// Package sdks runs the real SDKs of Segment, RudderStack and Snowplow against the binary.
package sdks
