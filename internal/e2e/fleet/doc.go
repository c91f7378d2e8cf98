// Package fleet tests gateways of the real binary on real Kafka brokers.
package fleet
