package message

import "strconv"

// The codes of a Fault. They are stable.
const (
	CodeInvalidJSON    = "invalid_json"
	CodeInvalidUTF8    = "invalid_utf8"
	CodeInvalidBase64  = "invalid_base64"
	CodeNotAnObject    = "not_an_object"
	CodeEventTooLarge  = "event_too_large"
	CodeTooDeep        = "too_deep"
	CodeMissingType    = "missing_type"
	CodeInvalidField   = "invalid_field"
	CodeInvalidTime    = "invalid_time"
	CodeSiteNotAllowed = "site_not_allowed"
)

// Fault is why an event is rejected. Its message never quotes the sender's
// values: they may be secret, and they live only as long as the request.
type Fault struct{ Code, Message string }

// NewFault takes a message that names the cause and the remedy.
func NewFault(code, message string) *Fault { return &Fault{code, message} }

// TooLarge is the fault of an event over MaxEventBytes.
func TooLarge() *Fault {
	return &Fault{CodeEventTooLarge, "the event is over " + strconv.Itoa(MaxEventBytes>>10) + " KiB: send less in it, or split it"}
}

// TooDeep is the fault of an event nested past MaxDepth.
func TooDeep() *Fault {
	return &Fault{CodeTooDeep, "the event is nested over " + strconv.Itoa(MaxDepth) + " levels deep: flatten it"}
}

// NotUnicode is the fault of an event with a string that is no text.
func NotUnicode() *Fault {
	return &Fault{CodeInvalidUTF8, "a string holds invalid UTF-8 or a lone surrogate: " +
		"encode the text as UTF-8, and cut strings between whole characters"}
}

// WrongType is the fault of a field that should have been what is wanted.
func WrongType(name, wanted string) *Fault {
	return &Fault{CodeInvalidField, name + " has the wrong type: send " + wanted}
}
