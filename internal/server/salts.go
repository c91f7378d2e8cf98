package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"footfall/consumer"
	"footfall/ingest"
)

const (
	saltPrefix  = "salt/"
	saltVersion = 1
)

type storedSalt struct {
	Version int    `json:"version"`
	Salt    []byte `json:"salt"`
}

// Keys sort by day.
func saltKey(day time.Time) string { return saltPrefix + day.UTC().Format(time.DateOnly) }

// fleetSalts is an ingest.SaltStore whose salts all gateways share. They agree
// on each a day ahead, so that a beacon never waits for Kafka to get one.
type fleetSalts struct{ *remote }

// Salt makes one up only for a gateway that has not reached Kafka since the day
// before. That splits the day's visitors, where refusing would lose their events.
func (s fleetSalts) Salt(_ context.Context, day time.Time) ([]byte, error) {
	salt, _ := s.noted(saltKey(day)) // renew reports notes that cannot be saved
	return salt, nil
}

// noted returns the salt in the notes, which gain a new one if they have none.
func (s fleetSalts) noted(key string) (salt []byte, err error) {
	err = s.book.edit(func(n *notes) {
		if n.Salts == nil {
			n.Salts = map[string][]byte{}
		}
		if n.Salts[key] == nil {
			n.Salts[key] = make([]byte, ingest.SaltBytes)
			_, _ = rand.Read(n.Salts[key]) // it never fails
		}
		salt = n.Salts[key]
	})
	return salt, err
}

// renew agrees on the salts of today and tomorrow, and forgets earlier ones.
func (s fleetSalts) renew(ctx context.Context, now time.Time) error {
	today := saltKey(now)
	err := s.book.edit(func(n *notes) { maps.DeleteFunc(n.Salts, func(key string, _ []byte) bool { return key < today }) })
	if err = errors.Join(err, s.agree(ctx, today), s.agree(ctx, saltKey(now.Add(24*time.Hour)))); err != nil {
		return err
	}
	shared, err := s.List(ctx, saltPrefix)
	if err != nil {
		return err
	}
	forgotten := map[string][]byte{}
	for key := range shared {
		if key < today {
			forgotten[key] = nil
		}
	}
	return s.Put(ctx, forgotten)
}

// agree offers this gateway's salt, and notes the one that the fleet has then.
func (s fleetSalts) agree(ctx context.Context, key string) error {
	mine, err := s.noted(key)
	if err != nil {
		return err
	}
	value, err := json.Marshal(storedSalt{saltVersion, mine})
	if err == nil {
		value, err = s.PutIfAbsent(ctx, key, value)
	}
	var agreed storedSalt
	if err == nil {
		err = consumer.DecodeState(key, value, saltVersion, &agreed)
	}
	if err != nil {
		return err
	}
	return s.book.edit(func(n *notes) { n.Salts[key] = agreed.Salt })
}
