package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"footfall/consumer"
	"footfall/internal/client"
	"footfall/logstore"
)

type tailCommand struct {
	Topics []string `arg:"" optional:"" name:"topic" help:"Topics, which need not exist yet (default: every activity topic)."`
	Remote
	From   string `placeholder:"START" help:"earliest, latest or a time of receipt (default: latest, or earliest with --no-follow)."`
	Follow bool   `default:"true" negatable:"" help:"Wait for new events."`
	Limit  int    `short:"n" placeholder:"N" help:"Stop after this many events."`
}

var errEnough = errors.New("the limit is reached")

func (c *tailCommand) Run(p *process) error {
	start, err := consumer.ParseStart(c.From)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	} else if c.Limit < 0 {
		return errors.New("--limit cannot be negative")
	}
	start.Latest = start.Latest || c.From == "" && c.Follow
	err = c.call(func(server *client.Client) error {
		if err := c.checkTopics(p, server); err != nil {
			return err
		}
		var gaps int
		err := consumer.Follow(p.ctx, server, consumer.Options{
			Topics: c.Topics, Start: start, Once: !c.Follow, Limit: c.Limit, Logger: p.logger(),
			OnGap: func(_ context.Context, gap *consumer.GapError) error {
				gaps++
				fmt.Fprintf(p.stderr, "footfall: going on past a gap: %v\n", gap)
				return nil
			},
		}, c.printer(p))
		if err == nil && gaps > 0 {
			return errors.New("some events could not be read")
		}
		return err
	})
	if errors.Is(err, errEnough) || c.Follow && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// checkTopics fails at once on a wrong server or token, and points out a name
// that may be mistyped.
func (c *tailCommand) checkTopics(p *process, server *client.Client) error {
	topics, err := server.Topics(p.ctx)
	if err != nil {
		return err
	}
	for _, name := range c.Topics {
		if err := consumer.ValidateTopic(name); err != nil {
			return err
		} else if slices.ContainsFunc(topics, func(t logstore.Topic) bool { return t.Name == name }) {
			continue
		} else if !c.Follow {
			return fmt.Errorf("%w %s: footfall topics lists them", logstore.ErrUnknownTopic, name)
		}
		fmt.Fprintf(p.stderr, "There is no topic %s yet; waiting for it.\n", name)
	}
	return nil
}

func (c *tailCommand) printer(p *process) consumer.Handler {
	left := c.Limit
	return func(_ context.Context, batch consumer.Batch) error {
		if c.Limit == 0 {
			_, err := p.stdout.Write(batch.Lines)
			return err
		}
		for line := range batch.All() {
			if _, err := p.stdout.Write(line); err != nil {
				return err
			}
			if left--; left == 0 {
				return errEnough
			}
		}
		return nil
	}
}
