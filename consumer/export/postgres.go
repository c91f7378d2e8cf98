package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

const (
	connectTimeout = 10 * time.Second
	// A transaction is kept to seconds: a crash loses its work.
	transactionEvents = 250_000
	transactionBytes  = 256 << 20
)

// postgresSink commits each job's rows together with its positions. It takes no
// lock while it copies: positions move by compare-and-set, and of two exporters
// the later rolls back. So one that is paused holds nobody up.
type postgresSink struct {
	*exporter
	conn    *pgx.Conn
	reached places
	// revisions is, by topic, the count of commits that led to reached.
	revisions map[string]int64
}

func parsePostgres(to string) (*pgx.ConnConfig, error) {
	// A parser's error repeats the URL, and an unescaped / or # moves part of
	// the password to where it would be shown.
	u, urlErr := url.Parse(to)
	config, err := pgx.ParseConfig(to)
	if urlErr != nil || err != nil || strings.Contains(u.Path+u.Fragment, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@") {
		return nil, errors.New("the PostgreSQL URL is malformed or has a wrong parameter: write " +
			"postgres://user:password@host:5432/database?sslmode=require, with special characters in the password percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

func (e *exporter) openPostgres(ctx context.Context, log listing) (sink, error) {
	config, err := parsePostgres(e.config.To)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, classify(err)
	}
	s := &postgresSink{exporter: e, conn: conn}
	if err = s.transact(ctx, func(tx pgx.Tx) error { return prepareTables(ctx, tx, log) }); err == nil {
		err = s.load(ctx)
	}
	if err != nil {
		s.close()
		return nil, classify(err)
	}
	return s, nil
}

// classify marks the errors that no retry will cure.
func classify(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Bad data, a constraint, credentials, no such database or schema, rights or shape.
		if slices.Contains([]string{"22", "23", "28", "3D", "3F", "42"}, server.Code[:min(2, len(server.Code))]) {
			return refusalError{server}
		}
	}
	return err
}

func (s *postgresSink) transact(ctx context.Context, do func(pgx.Tx) error) error {
	// The timeout frees the locks of an exporter that hangs just before its commit.
	const begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'"
	return pgx.BeginTxFunc(ctx, s.conn, pgx.TxOptions{BeginQuery: begin}, do)
}

func (s *postgresSink) load(ctx context.Context) error {
	s.reached, s.revisions = places{}, map[string]int64{}
	rows, _ := s.conn.Query(ctx, "SELECT topic, revision, positions FROM footfall_positions")
	var (
		topic    string
		revision int64
		at       []place
	)
	_, err := pgx.ForEachRow(rows, []any{&topic, &revision, &at}, func() error {
		s.reached[topic], s.revisions[topic], at = at, revision, nil
		return nil
	})
	return err
}

func (s *postgresSink) places() places { return s.reached }

func (s *postgresSink) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // all that matters is committed
}

var errOvertaken = errors.New("another exporter was first")

func (s *postgresSink) round(ctx context.Context, log listing) (bool, error) {
	if err := s.load(ctx); err != nil {
		return false, classify(err)
	}
	jobs, err := s.plan(ctx, log, s.reached, jobSize{transactionEvents, transactionBytes})
	if err != nil {
		return false, err
	}
	for _, j := range jobs {
		if err := s.commit(ctx, j); errors.Is(err, errOvertaken) {
			return true, nil
		} else if err != nil {
			return false, classify(err)
		}
	}
	if through := log.completeThrough(s.reached); !through.IsZero() {
		_, err = s.conn.Exec(ctx, "UPDATE footfall_export SET complete_through = $1, topics = $2", through, log.names())
	}
	return len(jobs) > 0, classify(err)
}

func (s *postgresSink) commit(ctx context.Context, j job) error {
	at := slices.Clone(j.From)
	var rows int64
	err := s.transact(ctx, func(tx pgx.Tx) (err error) {
		if rows, err = s.copyRows(ctx, j, at); err != nil {
			return err
		}
		moved, err := tx.Exec(ctx, `INSERT INTO footfall_positions AS p (topic, revision, positions) VALUES ($1, $2, $3)
			ON CONFLICT (topic) DO UPDATE SET revision = $2, positions = $3 WHERE p.revision = $2 - 1`,
			j.Topic, s.revisions[j.Topic]+1, at)
		if err == nil && moved.RowsAffected() == 0 {
			return errOvertaken
		}
		return err
	})
	if err == nil {
		s.reached = s.reached.with(j.Topic, at)
		s.Committed(rows)
	}
	return err
}

// copyRows streams a job into its table and moves at. Reading and encoding run
// ahead of the server, which is the slower of the two.
func (s *postgresSink) copyRows(ctx context.Context, j job, at []place) (copied int64, _ error) {
	t := tableOf(j.Topic)
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = pgx.Identifier{column.Name}.Sanitize()
	}
	in, out := io.Pipe()
	full, free := make(chan []byte, copyBuffers), make(chan []byte, copyBuffers)
	for range copyBuffers {
		free <- nil
	}
	var readErr error
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(full)
		p := newParser(t)
		for _, sp := range j.Spans {
			at[sp.Partition], _, readErr = s.read(groupCtx, j, sp, func(lines []byte) error {
				for len(lines) > 0 {
					var rows []byte
					rows, lines = appendCopyRows((<-free)[:0], p, lines)
					full <- rows
				}
				return nil
			})
			if readErr != nil {
				break
			}
		}
		return nil
	})
	group.Go(func() error {
		// A write fails only after COPY has, which reports the cause.
		_, _ = io.WriteString(out, copyHeader)
		for rows := range full {
			_, _ = out.Write(rows)
			free <- rows
		}
		_, _ = io.WriteString(out, copyTrailer)
		return out.Close()
	})
	group.Go(func() error {
		defer in.Close()
		tag, err := s.conn.PgConn().CopyFrom(ctx, in, fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", t.name, strings.Join(names, ", ")))
		copied = tag.RowsAffected()
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return copied, readErr
}
