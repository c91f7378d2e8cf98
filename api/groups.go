package api

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/consumer"
	"footfall/event"
)

func (a *API) pollGroup(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := postedQuery(r, "topics", "from", "wait", "limit", "lease", "worker", "ack")
	request := consumer.PollRequest{
		Group: r.PathValue("group"), Topics: q.topics(), Start: q.start("from"), Wait: q.wait(), Limit: q.limit(),
		Lease: q.duration("lease"), Worker: q.Get("worker"), Ack: q.Get("ack"),
	}
	if len(request.Topics) == 0 && token.Confined() {
		// No topics would mean all, so a token with only system topics gets those.
		if request.Topics = slices.DeleteFunc(slices.Clone(token.Topics), isSystem); len(request.Topics) == 0 {
			request.Topics = token.Topics
		}
	}
	if request.Ack != "" {
		q.fail(mayRedeem(token, request.Ack))
	}
	if err := cmp.Or(q.err, mayRead(token, request.Topics...)); err != nil {
		return err
	}

	ctx, done := r.Context(), func() {}
	if request.Wait > 0 {
		ctx, done = a.waiting(w, r, token, request.Wait)
	}
	defer done()
	page := &page{api: a}
	defer page.close()
	request.Buffer = func() []byte {
		_ = page.borrow(ctx) // this fails only once ctx has ended, and then so does the poll
		return page.lines
	}
	request.DropBuffer = page.giveBack
	lease, err := a.Groups.Poll(ctx, request)
	switch {
	case token.Revoked():
		return tokens.ErrRevoked
	case errors.Is(err, context.Canceled) && request.Ack != "":
		// A 204 would say that the ack is committed, which is not known.
		return refuse(http.StatusServiceUnavailable, "unavailable", "the server is shutting down; repeat the poll with the same ack after Retry-After")
	case err != nil && !errors.Is(err, context.Canceled):
		return err
	case lease != nil:
		page.lines, page.count = lease.Lines, lease.Count
		w.Header().Set(wire.HeaderReceipt, lease.Receipt)
		w.Header().Set(wire.HeaderRange, lease.Range.String())
		w.Header().Set(wire.HeaderDeliveries, strconv.Itoa(lease.Deliveries))
		w.Header().Set(wire.HeaderLeaseExpires, lease.ExpiresAt.Truncate(time.Millisecond).Format(time.RFC3339Nano))
	}
	page.write(w)
	return nil
}

func isSystem(topic string) bool { return !event.IsActivity(topic) }

func mayRedeem(token *tokens.Token, receipt string) error {
	topic, err := consumer.ReceiptTopic(receipt)
	if err != nil {
		return err
	}
	return mayRead(token, topic)
}

// redeem handles ack, extend or release.
func (a *API) redeem(act func(consumer.GroupService, context.Context, consumer.ReceiptRequest) error, parameters ...string) call {
	return func(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
		q := postedQuery(r, parameters...)
		request := consumer.ReceiptRequest{Group: r.PathValue("group"), Receipt: q.Get("receipt"), Lease: q.duration("lease")}
		if q.err != nil {
			return q.err
		}
		if err := mayRedeem(token, request.Receipt); err != nil {
			// An unknown group is the more basic mistake of the two.
			_, unknown := a.visibleGroup(r, token)
			return cmp.Or(unknown, err)
		}
		return noContent(w, act(a.Groups, r.Context(), request))
	}
}

// confine leaves out what a token may not see, and reports whether anything is left.
func confine(info *consumer.GroupInfo, token *tokens.Token) bool {
	if !token.Confined() {
		return true
	}
	info.Topics = slices.DeleteFunc(info.Topics, func(topic string) bool { return !token.Sees(topic) })
	info.Partitions = slices.DeleteFunc(info.Partitions, func(p consumer.PartitionInfo) bool { return !token.Sees(p.Topic) })
	info.LagEvents, info.LagSeconds = 0, 0
	for _, p := range info.Partitions {
		info.LagEvents, info.LagSeconds = info.LagEvents+p.LagEvents, max(info.LagSeconds, p.LagSeconds)
	}
	return len(info.Topics)+len(info.Partitions) > 0
}

func (a *API) visibleGroup(r *http.Request, token *tokens.Token) (consumer.GroupInfo, error) {
	info, err := a.Groups.Describe(r.Context(), r.PathValue("group"))
	if err == nil && !confine(&info, token) {
		err = consumer.UnknownGroup(info.Name)
	}
	return info, err
}

func (a *API) listGroups(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := parseQuery(r, "brief")
	brief := q.boolean("brief")
	if q.err != nil {
		return q.err
	}
	groups, err := a.Groups.List(r.Context())
	if err != nil {
		return err
	}
	list := wire.GroupList{Groups: []consumer.GroupInfo{}}
	for _, info := range groups {
		if !confine(&info, token) {
			continue
		}
		if brief {
			info.Partitions = slices.DeleteFunc(info.Partitions, func(p consumer.PartitionInfo) bool { return p.Problem == "" })
		}
		list.Groups = append(list.Groups, info)
	}
	return writeJSON(w, http.StatusOK, list)
}

func (a *API) describeGroup(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	info, err := a.visibleGroup(r, token)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, info)
}

func (a *API) seekGroup(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := postedQuery(r, "to", "offset", "topics", "partition")
	request := consumer.SeekRequest{Group: r.PathValue("group"), Topics: q.topics(), To: q.start("to")}
	if q.Get("offset") != "" {
		request.Offset = new(q.integer("offset", 0, 0, math.MaxInt64))
	}
	if q.Get("partition") != "" {
		request.Partition = new(int(q.integer("partition", 0, 0, math.MaxInt32)))
	}
	if (strings.TrimSpace(q.Get("to")) == "") == (request.Offset == nil) {
		q.fail(invalid("say where to: give either to (earliest, latest or a time) or offset"))
	}
	if err := cmp.Or(q.err, mayRead(token, request.Topics...)); err != nil {
		return err
	}
	if len(request.Topics) == 0 && token.Confined() {
		info, err := a.visibleGroup(r, token)
		if err != nil || len(info.Partitions) == 0 { // no topics would mean all
			return noContent(w, err)
		}
		for _, p := range info.Partitions {
			request.Topics = append(request.Topics, p.Topic)
		}
		request.Topics = slices.Compact(request.Topics)
	}
	return noContent(w, a.Groups.Seek(r.Context(), request))
}

func (a *API) deleteGroup(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	return noContent(w, a.Groups.Delete(r.Context(), r.PathValue("group")))
}
