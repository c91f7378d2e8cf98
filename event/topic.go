package event

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
)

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

// AppendTopic appends the name of the topic for an event type. The name never
// starts with an underscore, and is safe as a folder and on Kafka.
func AppendTopic(dst []byte, eventType string) []byte {
	const maxBytes, stemBytes, hashBytes = 60, 50, 4
	start, gap, lostLetters := len(dst), false, false
	for _, r := range eventType {
		if r = unicode.ToLower(r); (r < 'a' || r > 'z') && (r < '0' || r > '9') {
			gap, lostLetters = true, lostLetters || unicode.IsLetter(r)
			continue
		}
		if gap && len(dst) > start {
			dst = append(dst, '_')
		}
		dst, gap = append(dst, byte(r)), false
	}
	switch size := len(dst) - start; {
	case size == 0:
		dst = append(dst, 't')
	case size > maxBytes || lostLetters:
		dst = dst[:start+min(size, stemBytes)]
	default:
		return dst
	}
	sum := sha256.Sum256([]byte(strings.ToLower(eventType)))
	return hex.AppendEncode(append(dst, '_'), sum[:hashBytes])
}
