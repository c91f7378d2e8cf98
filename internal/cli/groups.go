package cli

import (
	"fmt"
	"strings"
	"time"

	"footfall/api/wire"
	"footfall/consumer"
	"footfall/internal/client"
)

type groupsCommand struct {
	Remote
	Listing
	List     listGroups    `cmd:"" default:"1" help:"List the groups with their lag."`
	Describe describeGroup `cmd:"" aliases:"show" help:"Show a group's place in each partition."`
	Seek     seekGroup     `cmd:"" help:"Move a group, to read events again or to skip them."`
	Delete   deleteGroup   `cmd:"" help:"Forget a group. Its next poll starts at the earliest event."`
}

type listGroups struct{}

func (listGroups) Run(p *process, c *groupsCommand) error {
	return c.call(func(server *client.Client) error {
		groups, err := server.Groups(p.ctx, !c.JSON)
		if err != nil {
			return err
		}
		return c.print(p, wire.GroupList{Groups: groups}, func(row func(...any)) {
			row("GROUP", "LAG EVENTS", "LAG TIME", "TOPICS")
			for _, group := range groups {
				topics := group.Topics
				if group.AllActivity {
					topics = append([]string{"(all activity)"}, topics...)
				}
				row(group.Name, group.LagEvents, age(group.LagSeconds), strings.Join(topics, ","))
			}
			for _, group := range groups {
				printProblems(row, group)
			}
		})
	})
}

func age(seconds float64) time.Duration { return time.Duration(seconds) * time.Second }

func printProblems(row func(...any), group consumer.GroupInfo) {
	for _, part := range group.Partitions {
		if part.Problem != "" {
			row(fmt.Sprintf("%s is stuck: %s", group.Name, part.Problem))
		}
	}
}

func (c *groupsCommand) show(p *process, server *client.Client, name string) error {
	group, err := server.Group(p.ctx, name)
	if err != nil {
		return err
	}
	return c.print(p, group, func(row func(...any)) {
		row("TOPIC", "PARTITION", "OFFSET", "END", "LAG EVENTS", "LAG TIME", "LEASE")
		for _, part := range group.Partitions {
			lease := "-"
			if part.Lease != nil {
				lease = fmt.Sprintf("worker %q", part.Lease.Worker)
			}
			row(part.Topic, part.Partition, part.Offset, part.End, part.LagEvents, age(part.LagSeconds), lease)
		}
		printProblems(row, group)
	})
}

type describeGroup struct {
	Group string `arg:""`
}

func (d *describeGroup) Run(p *process, c *groupsCommand) error {
	return c.call(func(server *client.Client) error { return c.show(p, server, d.Group) })
}

type seekGroup struct {
	Group     string   `arg:""`
	To        string   `xor:"place" required:"" placeholder:"START" help:"earliest, latest or a time of receipt."`
	Offset    *int64   `xor:"place" required:"" placeholder:"N" help:"An offset of one partition."`
	Topics    []string `aliases:"topic" placeholder:"TOPIC" help:"Only these topics (default: all that the group reads)."`
	Partition *int     `placeholder:"N" help:"Only this partition of one topic."`
}

func (s *seekGroup) Run(p *process, c *groupsCommand) error {
	to, err := consumer.ParseStart(s.To)
	if err != nil || s.To == "" && s.Offset == nil {
		return fmt.Errorf("--to %.60q: write earliest, latest, or a time such as 2027-01-01T09:00:00Z", s.To)
	}
	return c.call(func(server *client.Client) error {
		seek := consumer.SeekRequest{Group: s.Group, Topics: s.Topics, Partition: s.Partition, To: to, Offset: s.Offset}
		if err := server.SeekGroup(p.ctx, seek); err != nil {
			return err
		}
		return c.show(p, server, s.Group)
	})
}

type deleteGroup struct {
	Group string `arg:""`
}

func (d *deleteGroup) Run(p *process, c *groupsCommand) error {
	return c.call(func(server *client.Client) error { return server.DeleteGroup(p.ctx, d.Group) })
}
