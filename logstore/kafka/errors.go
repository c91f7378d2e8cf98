package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

const (
	// patience is how long a caller waits for Kafka. Trackers give up on a
	// request after five seconds.
	patience   = 4 * time.Second
	retryPause = 50 * time.Millisecond
)

var (
	// ErrNotLeader is a Put of a leader whose term has ended. It is an ErrUnavailable.
	ErrNotLeader = unavailable(errors.New("this gateway no longer leads the fleet"))

	errClosed = unavailable(errors.New("it is shutting down"))
)

func unavailable(err error) error { return fmt.Errorf("%w: %w", logstore.ErrUnavailable, err) }

func unknownTopic(name string) error { return fmt.Errorf("%w: %s", logstore.ErrUnknownTopic, name) }

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// explain turns the failure of an action, such as "write to X", into an
// ErrUnavailable that names the cause and the remedy.
func (o Options) explain(action string, err error) error {
	if err == nil || errors.Is(err, logstore.ErrUnavailable) {
		return err
	}
	_, answered := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	var cause string
	switch brokers := strings.Join(o.Brokers, ","); {
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		cause = fmt.Sprintf("Kafka refused the %s login of %q; check the mechanism, user and password", o.SASL, o.User)
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		cause = fmt.Sprintf("the Kafka user %q lacks the right; grant it on the prefix %q", o.User, o.Prefix)
	case isAny(err, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend):
		cause = fmt.Sprintf("fewer replicas are in sync than --min-insync (%d); bring brokers back", o.MinInSync)
	case errors.Is(err, kerr.InvalidReplicationFactor):
		cause = fmt.Sprintf("the Kafka cluster has fewer brokers than --replicas (%d); add brokers, or lower --replicas and --min-insync", o.Replicas)
	case errors.Is(err, kerr.UnknownTopicID):
		cause = "Kafka does not know the topic; if it was deleted there, delete it in Footfall too"
	case errors.Is(err, kgo.ErrMaxBuffered):
		cause = "events arrive faster than Kafka takes them"
	case errors.Is(err, kgo.ErrClientClosed):
		return errClosed
	case untrusted:
		cause = "the certificate of Kafka at " + brokers + " is not trusted; check the CA and the host name"
	case answered:
		cause = "Kafka refused"
	default:
		cause = "Kafka at " + brokers + " is unreachable or has no quorum; check the brokers, and whether they expect TLS or a login"
	}
	return unavailable(fmt.Errorf("cannot %s: %s: %w", action, cause, err))
}

// Refused reports an error that Kafka itself gave and calls lasting, such as a
// wrong login, a missing right or too few brokers.
func Refused(err error) bool {
	refusal, ok := errors.AsType[*kerr.Error](err)
	return ok && !refusal.Retriable
}

// retry repeats an attempt until it succeeds, Kafka refuses for good or patience
// ends. A caller that leaves does not cut an attempt short, since that would
// close a connection that others share.
func retry(ctx context.Context, attempt func(ctx context.Context, again bool) error) error {
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var last error
	for {
		err := attempt(bounded, last != nil)
		if err == nil || Refused(err) || errors.Is(err, kgo.ErrClientClosed) {
			return err
		}
		if last == nil || bounded.Err() == nil { // the deadline says less than what came before it
			last = err
		}
		if !pause(bounded, retryPause) || ctx.Err() != nil {
			return last
		}
	}
}

// pause waits, and reports whether the context still lives.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
