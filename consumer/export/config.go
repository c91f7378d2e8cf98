package export

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"footfall/event"
	"footfall/internal/objstore"
	"footfall/internal/units"
	"footfall/logstore"
)

const (
	defaultFileInterval     = 5 * time.Minute
	defaultPostgresInterval = 5 * time.Second
)

// Config describes one sink.
type Config struct {
	// Name tells the sinks of a server apart. Run needs none.
	Name string `yaml:"name"`
	// To is a folder, s3://bucket/prefix or postgres://user@host/database.
	To string `yaml:"to"`
	// Format is parquet (the default), csv or ndjson. PostgreSQL takes none.
	Format string `yaml:"format"`
	// Topics defaults to every activity topic and _sessions.
	Topics []string `yaml:"topics"`
	// Interval is how often a sink that follows the log writes what is new: by
	// default every 5 minutes to files, and every 5 seconds to PostgreSQL.
	Interval units.Duration `yaml:"interval"`
	// SkipGaps goes on past events that were deleted or damaged before they
	// were exported, and past a restore. Without it the sink stops there.
	SkipGaps bool `yaml:"skip_gaps"`
}

var sinkName = regexp.MustCompile(`^[\w.-]{0,60}$`)

// Validate names the setting at fault. It contacts nothing.
func (c Config) Validate() error {
	switch {
	case !sinkName.MatchString(c.Name):
		return errors.New("a sink's name is at most 60 letters, digits, _, . and -")
	case c.Interval < 0:
		return errors.New("the interval cannot be negative")
	}
	for _, topic := range c.topics() {
		if err := logstore.ValidateTopicName(topic); err != nil {
			return err
		}
		if !exportable(topic) {
			return fmt.Errorf("the topic %s holds neither events nor visits, so it cannot be exported", topic)
		}
	}
	scheme, _, isURL := strings.Cut(c.To, "://")
	switch {
	case c.isPostgres() && c.Format != "":
		return errors.New("a format applies to files only: leave it out for PostgreSQL")
	case c.isPostgres():
		_, err := parsePostgres(c.To)
		return err
	case c.To == "" || isURL && !strings.EqualFold(scheme, "s3") || mistypedURL.MatchString(c.To):
		return errors.New("export to a folder, s3://bucket/prefix or postgres://user@host/database")
	case strings.HasPrefix(c.To, "~/"):
		return errors.New("only a shell knows ~: write the home folder out")
	case formatNamed(c.format()) == nil:
		return fmt.Errorf("unknown format %.20q: use parquet, csv or ndjson", c.Format)
	}
	return objstore.Validate(c.To)
}

// mistypedURL matches what would otherwise become a folder with a password in its name.
var mistypedURL = regexp.MustCompile(`(?i)^(s3|postgres|postgresql):/?[^/]|\b(dbname|password|host)=|^[^/]*:[^/]*@`)

// Destination is To without credentials.
func (c Config) Destination() string {
	if !c.isPostgres() {
		return c.To
	}
	u, err := url.Parse(c.To)
	if err != nil {
		return "postgres://"
	}
	return "postgres://" + u.Host + u.Path
}

func (c Config) isPostgres() bool {
	return strings.HasPrefix(c.To, "postgres://") || strings.HasPrefix(c.To, "postgresql://")
}

func (c Config) format() string { return cmp.Or(strings.ToLower(c.Format), "parquet") }

func (c Config) interval() time.Duration {
	if c.isPostgres() {
		return cmp.Or(time.Duration(c.Interval), defaultPostgresInterval)
	}
	return cmp.Or(time.Duration(c.Interval), defaultFileInterval)
}

// topics is Topics as the log spells them.
func (c Config) topics() []string {
	var topics []string
	for _, topic := range c.Topics {
		if topic = strings.ToLower(strings.TrimSpace(topic)); topic != "" {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func exportable(topic string) bool { return event.IsActivity(topic) || topic == event.SessionsTopic }
