//go:build integration

package export

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"footfall/event"
	"footfall/internal/testparts"
	"footfall/logstore"
)

// sql runs a statement and returns the first column of its result.
func sql(t testing.TB, url, statement string) []string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), statement, pgx.QueryExecModeSimpleProtocol)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	return values
}

const allIDs = "SELECT id FROM events ORDER BY id"

// TestIntegrationPostgres holds all that needs the server, which is slow to set up.
func TestIntegrationPostgres(t *testing.T) {
	t.Parallel()
	server := testparts.Postgres(t)
	run := func(log logstore.Reader, url string) error { return Run(t.Context(), log, Config{To: url}, Options{}) }

	t.Run("twenty kills", func(t *testing.T) { twentyKills(t, server.NewDatabase(t)) })
	t.Run("no event blocks it", func(t *testing.T) {
		log, url := newLog(t), server.NewDatabase(t)
		log.put("a", time.Second, awkward...)
		log.put(event.SessionsTopic, 0, `"session_id":"s","events":2`, `"session_id":"s","events":3`)
		var rows int64
		for range 2 {
			check(t, Run(t.Context(), log, Config{To: url}, Options{Committed: func(n int64) { rows += n }}))
		}
		if want := int64(len(awkward) + 2); rows != want {
			t.Errorf("told of %d rows, want %d", rows, want)
		}
		wantIDs(t, sql(t, url, allIDs), log.ids)
		for query, want := range map[string]string{
			"title || (props->>'literal') FROM events WHERE id = 'e000000'":             "nul \uFFFD here\\u0000",
			"(props->>'huge') || (props->>'exact') FROM events WHERE id = 'e000001'":    "1e99999918446744073709551615",
			"(time AT TIME ZONE 'UTC')::text FROM events WHERE id = 'e000002'":          "0001-01-01 00:00:00.001",
			"(props->>'half') || (props->>'whole') FROM events WHERE id = 'e000006'":    "\uFFFD😀",
			"events || ' ' || pageviews FROM visits":                                    "5 0",
			"(complete_through > now() - interval '1 hour')::text FROM footfall_export": "true",
		} {
			wantIDs(t, sql(t, url, "SELECT "+query), []string{want})
		}
	})
	t.Run("an exporter that was overtaken rolls back", func(t *testing.T) {
		log, url := newLog(t), server.NewDatabase(t)
		for range 2 { // the first position is inserted, and the second updated
			log.add("a", 50)
			check(t, run(&interrupted{log, func() {
				log.add("a", 5)
				if err := run(log, url); err != nil {
					t.Error(err)
				}
			}}, url))
			wantIDs(t, sql(t, url, allIDs), log.ids)
		}
	})
	t.Run("a gap commits nothing", func(t *testing.T) {
		log, url := newLog(t), server.NewDatabase(t)
		log.add("a", 80)
		wantError(t, run(holed{log, &logstore.DamageError{Next: logstore.Position{Offset: 25}}}, url), "damaged", "--skip-gaps")
		wantIDs(t, sql(t, url, allIDs), nil)
	})
	t.Run("missing columns are added", func(t *testing.T) {
		log, url := newLog(t), server.NewDatabase(t)
		check(t, run(log, url))
		sql(t, url, "ALTER TABLE events DROP COLUMN city, ADD COLUMN loaded_at timestamptz NOT NULL DEFAULT now()")
		log.put("a", 0, `"city":"Oslo"`)
		check(t, run(log, url))
		wantIDs(t, sql(t, url, "SELECT city FROM events"), []string{"Oslo"})
	})
	t.Run("refusals", func(t *testing.T) {
		log, url := newLog(t), server.NewDatabase(t)
		log.add("a", 3)
		refused := func(log logstore.Reader, url, want string) {
			t.Helper()
			err := Run(t.Context(), log, Config{To: url}, Options{Follow: true})
			if wantError(t, err, want); strings.Contains(err.Error(), server.Password) {
				t.Errorf("the password is in %v", err)
			}
		}
		refused(log, strings.Replace(url, server.Password, server.Password+"x", 1), "password authentication failed")
		refused(log, url+"x", "does not exist")
		for columns, want := range map[string]string{
			"id integer": "id is integer, not text", "name text": "no column offset", "name text NOT NULL": "name needs a value",
		} {
			sql(t, url, "CREATE TABLE events ("+columns+")")
			refused(log, url, want)
			sql(t, url, "DROP TABLE events")
		}
		check(t, run(log, url))
		refused(newLog(t), url, "another log")
		sql(t, url, "ALTER TABLE events RENAME TO old")
		refused(log, url, "events is gone")
		sql(t, url, "ALTER TABLE old RENAME TO events")
		sql(t, url, "TRUNCATE footfall_positions")
		wantError(t, run(log, url), "no record of what was exported")
		sql(t, url, "DROP TABLE footfall_export, footfall_positions")
		refused(log, url, "no record of what was exported")
		sql(t, url, dropAll)
		check(t, run(log, url))
		wantIDs(t, sql(t, url, allIDs), log.ids)
	})
	t.Run("outage", func(t *testing.T) {
		log := newLog(t)
		log.add("a", 10)
		_, status := supervise(t, log, server.URL)
		eventually(t, "it catches up", func() bool { return status().Lag == 0 })
		server.Stop()
		log.add("a", 10)
		eventually(t, "it fails", func() bool { return status().LastError != "" && status().Lag == 10 })
		server.Start()
		eventually(t, "it recovers", func() bool { return status().LastError == "" && status().Lag == 0 })
		wantIDs(t, sql(t, server.URL, allIDs), log.ids)
	})
}
