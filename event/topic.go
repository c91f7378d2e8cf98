package event

import "strings"

// The system's topics.
const (
	RejectedTopic = "_rejected" // what could not be taken, with the reason
	OtherTopic    = "_other"    // activity whose type came after the topic limit
	SessionsTopic = "_sessions" // finished visits
)

// MaxTopics bounds the activity topics, _other aside.
const MaxTopics = 500

// IsActivity reports whether a topic holds events, as opposed to the system's
// own records.
func IsActivity(topic string) bool {
	return topic == OtherTopic || !strings.HasPrefix(topic, "_")
}
