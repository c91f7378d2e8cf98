package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"footfall/event"
)

// setupLock is the advisory lock under which exporters create and alter tables.
const setupLock = 0x666f6f7466616c6c // "footfall"

const createPositions = `
CREATE TABLE footfall_export (version integer NOT NULL, log_id text NOT NULL, complete_through timestamptz, topics text[]);
CREATE TABLE footfall_positions (topic text PRIMARY KEY, revision bigint NOT NULL, positions jsonb NOT NULL)`

const (
	dropAll     = "DROP TABLE IF EXISTS footfall_export, footfall_positions, events, sessions CASCADE"
	startAfresh = "name another schema with ?search_path=, or, to export afresh what the log still has, run " + dropAll
)

// prepareTables checks whose the destination is, and adds what it lacks. It
// changes nothing that is right, so it needs no rights of ownership then.
func prepareTables(ctx context.Context, tx pgx.Tx, log listing) error {
	if encoding := tx.Conn().PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return refuse("the database's encoding is %s, which cannot hold every event: create it with ENCODING 'UTF8'", encoding)
	}
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", setupLock); err != nil {
		return err
	}
	used, err := claimDatabase(ctx, tx, log)
	if err != nil {
		return err
	}
	for _, topic := range []string{event.OtherTopic, event.SessionsTopic} {
		if err := prepareTable(ctx, tx, tableOf(topic), used); err != nil {
			return err
		}
	}
	if view, err := columnsOf(ctx, tx, "visits"); err != nil || len(view) > 0 {
		return err
	}
	_, err = tx.Exec(ctx, "CREATE VIEW visits AS "+event.MergedVisitsSQL("sessions"))
	return err
}

// claimDatabase ties a new destination to the log, or reports that it was in use.
func claimDatabase(ctx context.Context, tx pgx.Tx, log listing) (used bool, err error) {
	columns, err := columnsOf(ctx, tx, "footfall_export")
	if err != nil {
		return false, err
	}
	if len(columns) == 0 {
		if _, err = tx.Exec(ctx, createPositions); err == nil {
			_, err = tx.Exec(ctx, "INSERT INTO footfall_export (version, log_id) VALUES ($1, $2)", formatVersion, log.id)
		}
		return false, err
	}
	var version int
	var id string
	err = tx.QueryRow(ctx, "SELECT version, log_id FROM footfall_export").Scan(&version, &id)
	if errors.Is(err, pgx.ErrNoRows) {
		return true, refuse("the table footfall_export was emptied: %s", startAfresh)
	} else if err != nil {
		return true, err
	}
	return true, checkOrigin(version, id, log)
}

type pgColumn struct {
	Name, Type string
	Required   bool // not null, and without a default
}

// columnsOf describes a relation in the schema where tables would be created.
func columnsOf(ctx context.Context, tx pgx.Tx, name string) ([]pgColumn, error) {
	rows, _ := tx.Query(ctx, `SELECT attname::text, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = ''
		FROM pg_attribute WHERE attrelid = to_regclass(quote_ident(current_schema()) || '.' || $1) AND attnum > 0 AND NOT attisdropped`, name)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[pgColumn])
}

func pgType(kind event.Kind) string {
	return map[event.Kind]string{
		event.Text: "text", event.Integer: "bigint", event.Timestamp: "timestamp with time zone", event.Object: "jsonb",
	}[kind]
}

func prepareTable(ctx context.Context, tx pgx.Tx, t table, used bool) error {
	have, err := columnsOf(ctx, tx, t.name)
	if err != nil {
		return err
	}
	var statements string
	switch {
	case len(have) == 0 && used:
		return refuse("the table %s is gone, though rows were exported to it: %s", t.name, startAfresh)
	case len(have) == 0:
		statements = "CREATE TABLE " + t.name + " ();"
	default:
		if err := checkShape(t, have); err != nil {
			return err
		}
		if err := checkAccounted(ctx, tx, t); err != nil {
			return err
		}
	}
	for _, column := range t.columns {
		if !slices.ContainsFunc(have, func(c pgColumn) bool { return c.Name == column.Name }) {
			statements += fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s;", t.name, pgx.Identifier{column.Name}.Sanitize(), pgType(column.Kind))
		}
	}
	_, err = tx.Exec(ctx, statements)
	return err
}

// checkAccounted refuses rows without positions, to which an export would add them all again.
func checkAccounted(ctx context.Context, tx pgx.Tx, t table) error {
	// The first query spares a role that may only insert. The second sees both
	// tables at one moment, since another exporter may commit in between.
	const noPositions = "SELECT NOT EXISTS (SELECT FROM footfall_positions)"
	for _, query := range []string{noPositions, noPositions + " AND EXISTS (SELECT FROM " + t.name + ")"} {
		var holds bool
		if err := tx.QueryRow(ctx, query).Scan(&holds); err != nil || !holds {
			return err
		}
	}
	return refuse("the table %s has rows but there is no record of what was exported: %s", t.name, startAfresh)
}

// checkShape allows missing columns, and extra ones that need no value.
func checkShape(t table, have []pgColumn) error {
	shapeError := func(format string, args ...any) error {
		return refuse("the table %s has another shape: %s; change or rename it, or name another schema with ?search_path=",
			t.name, fmt.Sprintf(format, args...))
	}
	for _, c := range have {
		i := slices.IndexFunc(t.columns, func(ours event.Column) bool { return ours.Name == c.Name })
		if i >= 0 && c.Type != pgType(t.columns[i].Kind) {
			return shapeError("its column %s is %s, not %s", c.Name, c.Type, pgType(t.columns[i].Kind))
		}
		if i < 0 && c.Required {
			return shapeError("its column %s needs a value, and Footfall has none", c.Name)
		}
	}
	// Every table that Footfall has made has this column. One without it is someone else's.
	if !slices.ContainsFunc(have, func(c pgColumn) bool { return c.Name == "offset" }) {
		return shapeError("it has no column offset")
	}
	return nil
}
