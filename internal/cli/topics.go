package cli

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"footfall/api/wire"
	"footfall/internal/client"
	"footfall/internal/config"
	"footfall/logstore"
)

type topicsCommand struct {
	Remote
	Listing
	List      listTopics     `cmd:"" default:"1" help:"List the topics."`
	Describe  describeTopic  `cmd:"" aliases:"show" help:"Show a topic's settings and partitions."`
	Create    createTopic    `cmd:"" help:"Create a topic. The first event of a type does that too."`
	Configure configureTopic `cmd:"" help:"Change some of a topic's settings, or add partitions."`
	Delete    deleteTopic    `cmd:"" help:"Delete a topic and its events."`
}

type listTopics struct{}

func (listTopics) Run(p *process, c *topicsCommand) error {
	return c.call(func(server *client.Client) error {
		topics, err := server.Topics(p.ctx)
		if err != nil {
			return err
		}
		list := make([]wire.Topic, len(topics))
		for i, topic := range topics {
			list[i] = wire.FromTopic(topic)
		}
		return c.print(p, map[string]any{"topics": list}, func(row func(...any)) {
			row("TOPIC", "PARTITIONS", "EVENTS", "IN SEGMENTS", "COMPRESSION", "RETENTION")
			for _, topic := range list {
				var events, bytes int64
				for _, part := range topic.Partitions {
					events, bytes = events+part.End-part.Start, bytes+part.Bytes
				}
				row(topic.Name, len(topic.Partitions), events, size(bytes), topic.Effective.Compression, retention(topic.Effective))
			}
		})
	})
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func retention(c wire.TopicConfig) string {
	switch {
	case c.Retention > 0 && c.RetentionBytes > 0:
		return c.Retention.String() + " or " + c.RetentionBytes.String()
	case c.Retention > 0:
		return c.Retention.String()
	case c.RetentionBytes > 0:
		return c.RetentionBytes.String()
	}
	return "forever"
}

// show prints the topic that a call returns.
func (c *topicsCommand) show(p *process, get func(*client.Client) (logstore.Topic, error)) error {
	return c.call(func(server *client.Client) error {
		got, err := get(server)
		if err != nil {
			return err
		}
		topic := wire.FromTopic(got)
		return c.print(p, topic, func(row func(...any)) {
			row("Topic", topic.Name)
			row("Compression", topic.Effective.Compression)
			row("Retention", retention(topic.Effective))
			row("Segments", topic.Effective.SegmentBytes.String()+" or "+topic.Effective.SegmentAge.String())
			row()
			row("PARTITION", "START", "END", "IN SEGMENTS", "UNCOMPRESSED")
			for _, part := range topic.Partitions {
				row(part.Partition, part.Start, part.End, size(part.Bytes), size(part.RawBytes))
			}
		})
	})
}

type describeTopic struct {
	Topic string `arg:""`
}

func (d *describeTopic) Run(p *process, c *topicsCommand) error {
	return c.show(p, func(server *client.Client) (logstore.Topic, error) { return server.Topic(p.ctx, d.Topic) })
}

// topicSettings leaves nil what was not given.
type topicSettings struct {
	Topic          string         `arg:""`
	Partitions     *int           `placeholder:"N" help:"Partitions. Their number can only grow."`
	Compression    *config.Codec  `placeholder:"NAME" help:"zstd, lz4, snappy, gzip or none."`
	Retention      *wire.Duration `placeholder:"DURATION" help:"Delete older events: such as 90d, forever, or 0 for the server's default."`
	RetentionBytes *wire.Size     `placeholder:"SIZE" help:"Delete the oldest events beyond this size; also forever, or 0."`
	SegmentBytes   *wire.Size     `placeholder:"SIZE" help:"Close a segment at this size."`
	SegmentAge     *wire.Duration `placeholder:"DURATION" help:"Close a segment at this age."`
}

func (s topicSettings) patch() wire.TopicPatch {
	return wire.TopicPatch{
		Partitions: s.Partitions, Compression: (*logstore.Codec)(s.Compression), Retention: s.Retention,
		RetentionBytes: s.RetentionBytes, SegmentBytes: s.SegmentBytes, SegmentAge: s.SegmentAge,
	}
}

type createTopic topicSettings

func (t *createTopic) Run(p *process, c *topicsCommand) error {
	return c.show(p, func(server *client.Client) (logstore.Topic, error) {
		return server.CreateTopic(p.ctx, t.Topic, topicSettings(*t).patch().Apply(wire.TopicConfig{}))
	})
}

type configureTopic topicSettings

func (t *configureTopic) Run(p *process, c *topicsCommand) error {
	patch := topicSettings(*t).patch()
	if patch == (wire.TopicPatch{}) {
		return errors.New("nothing to change: give a setting, such as --retention 90d")
	}
	return c.show(p, func(server *client.Client) (logstore.Topic, error) {
		return server.ConfigureTopic(p.ctx, t.Topic, patch)
	})
}

type deleteTopic struct {
	Topic string `arg:""`
	Yes   bool   `short:"y" help:"Confirm; this cannot be undone."`
}

func (d *deleteTopic) Run(p *process, c *topicsCommand) error {
	if !d.Yes {
		return fmt.Errorf("this deletes every event of %s for good: add --yes to go ahead", d.Topic)
	}
	return c.call(func(server *client.Client) error { return server.DeleteTopic(p.ctx, d.Topic) })
}
