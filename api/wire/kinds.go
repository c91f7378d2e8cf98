package wire

import (
	"net/http"

	"footfall/api/tokens"
	"footfall/consumer"
	"footfall/ingest"
	"footfall/logstore"
)

// kind pairs an error of the layers below with its status and code.
type kind struct {
	err    error
	status int
	code   string
	remedy string // where the error's own text has none
}

// kinds is in order of precedence.
func kinds() []kind {
	return []kind{
		{ingest.ErrEmptyBody, http.StatusBadRequest, "empty_body", ""},
		{ingest.ErrTooManyEvents, http.StatusRequestEntityTooLarge, "too_many_events", ""},
		{ingest.ErrBodyTooLarge, http.StatusRequestEntityTooLarge, "body_too_large", ""},
		{tokens.ErrRevoked, http.StatusUnauthorized, "token_revoked", "ask for a new one"},
		{tokens.ErrUnknown, http.StatusNotFound, "unknown_token", "GET /v1/tokens lists them"},
		{tokens.ErrExists, http.StatusConflict, "token_exists", "choose another name, or revoke that token"},
		{consumer.ErrUnknownGroup, http.StatusNotFound, "unknown_group", "a first poll creates a group, and GET /v1/groups lists them"},
		{consumer.ErrTooManyGroups, http.StatusConflict, "too_many_groups", "delete one first"},
		{consumer.ErrStaleReceipt, http.StatusConflict, "stale_receipt", "poll again without it"},
		{consumer.ErrBadReceipt, http.StatusBadRequest, "bad_receipt", ""},
		{consumer.ErrBadCursor, http.StatusBadRequest, "bad_cursor", ""},
		{logstore.ErrUnknownTopic, http.StatusNotFound, "unknown_topic", "GET /v1/topics lists them"},
		{logstore.ErrUnknownPartition, http.StatusNotFound, "unknown_partition", "GET /v1/topics lists them"},
		{logstore.ErrTopicExists, http.StatusConflict, "topic_exists", "change it with PATCH, or choose another name"},
		{logstore.ErrStalePosition, http.StatusConflict, "stale_position", "the topic may have been re-created or restored, so start again from earliest, latest or a time"},
		{logstore.ErrUnavailable, http.StatusServiceUnavailable, "unavailable", "try again after Retry-After"},
		{logstore.ErrInvalid, http.StatusBadRequest, "invalid", ""},
	}
}
