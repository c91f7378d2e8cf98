package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"footfall/api/tokens"
	"footfall/api/wire"
	"footfall/event"
	"footfall/logstore"
)

// listTopics can wait for the list to differ from a version, which is how a
// remote reader watches many topics with one request.
func (a *API) listTopics(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	q := parseQuery(r, "topics", "version", "wait")
	names, wait := q.topics(), q.wait()
	if q.fail(mayRead(token, names...)); q.err != nil {
		return q.err
	}
	if len(names) == 0 {
		names = token.Topics
	}
	replied, err := a.longPoll(w, r, token, wait, names, func() (bool, error) {
		topics, err := a.Log.Topics(r.Context())
		if err != nil {
			return false, err
		}
		list := wire.TopicList{Log: a.Log.ID(), Topics: []wire.Topic{}}
		for _, topic := range topics {
			if len(names) == 0 || slices.Contains(names, topic.Name) {
				list.Topics = append(list.Topics, wire.FromTopic(topic))
			}
		}
		sum := sha256.New()
		if err := json.NewEncoder(sum).Encode(list); err != nil {
			return false, err
		}
		if list.Version = hex.EncodeToString(sum.Sum(nil)[:12]); list.Version == q.Get("version") {
			return false, nil
		}
		return true, writeJSON(w, http.StatusOK, list)
	})
	if replied {
		return err
	}
	return noContent(w, err)
}

func (a *API) describeTopic(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	return a.writeTopic(w, r, http.StatusOK, r.PathValue("topic"))
}

func (a *API) writeTopic(w http.ResponseWriter, r *http.Request, status int, name string) error {
	topic, err := a.Log.Topic(r.Context(), name)
	if err != nil {
		return err
	}
	return writeJSON(w, status, wire.FromTopic(topic))
}

func (a *API) createTopic(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	var asked wire.NewTopic
	if err := readJSON(w, r, &asked); err != nil {
		return err
	}
	if err := logstore.ValidateTopicName(asked.Name); err != nil {
		return err
	}
	if strings.HasPrefix(asked.Name, "_") {
		return invalid("names that start with _ are the system's; choose another")
	}
	a.configuring.Lock()
	defer a.configuring.Unlock()
	topics, err := a.Log.Topics(r.Context())
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(topics, func(t logstore.Topic) bool { return t.Name[0] == '_' || t.Name == asked.Name })
	if len(others) >= event.MaxTopics {
		return refuse(http.StatusConflict, "too_many_topics", "there are %d topics already; delete one first", event.MaxTopics)
	}
	if err := a.Log.CreateTopics(r.Context(), asked.Config(), asked.Name); err != nil {
		return err
	}
	return a.writeTopic(w, r, http.StatusCreated, asked.Name)
}

// configureTopic changes the settings that the body names and keeps the rest.
func (a *API) configureTopic(w http.ResponseWriter, r *http.Request, _ *tokens.Token) error {
	var patch wire.TopicPatch
	if err := readJSON(w, r, &patch); err != nil {
		return err
	}
	a.configuring.Lock()
	defer a.configuring.Unlock()
	topic, err := a.Log.Topic(r.Context(), r.PathValue("topic"))
	if err != nil {
		return err
	}
	if err := a.Log.ConfigureTopic(r.Context(), topic.Name, patch.Apply(wire.FromConfig(topic.Config)).Config()); err != nil {
		return err
	}
	a.Logger.Info("topic configured", "topic", topic.Name)
	return a.writeTopic(w, r, http.StatusOK, topic.Name)
}

func (a *API) deleteTopic(w http.ResponseWriter, r *http.Request, token *tokens.Token) error {
	if err := a.Log.DeleteTopic(r.Context(), r.PathValue("topic")); err != nil {
		return err
	}
	a.Logger.Info("topic deleted", "topic", r.PathValue("topic"), "by", cmp.Or(token.Name, "the admin token"))
	return noContent(w, nil)
}
