package kafka

import (
	"fmt"
	"strconv"
	"strings"
)

// state is what a position holds beside its offset. It is stored as, for
// example, "v1 topic=h2bPwNbzQlqZ3TJh0wYxSg".
type state struct {
	// topic is the id of the topic that the offset is in, if it has one.
	topic string
	// seek is set if the partition's leader was down at first sight, and is
	// what to ask it for in place of the offset.
	seek *int64
	// rewinds counts the times that the offset was moved back, which must
	// show as a change of state.
	rewinds int64
}

const stateVersion = "v1"

func (s state) String() string {
	text := stateVersion
	if s.topic != "" {
		text += " topic=" + s.topic
	}
	if s.seek != nil {
		text += fmt.Sprint(" seek=", *s.seek)
	}
	if s.rewinds != 0 {
		text += fmt.Sprint(" rewinds=", s.rewinds)
	}
	return text
}

// isIn reports whether the position may belong to the topic with that id.
func (s state) isIn(id topicID) bool {
	return s.topic == "" || id == topicID{} || s.topic == id.String()
}

func parseState(text string) (s state, err error) {
	for i, field := range strings.Fields(text) {
		name, value, _ := strings.Cut(field, "=")
		switch {
		case i == 0 && field != stateVersion:
			return s, fmt.Errorf("the stored position is of version %s, and this release reads %s", field, stateVersion)
		case name == "topic":
			s.topic = value
		case name == "seek":
			s.seek = new(int64)
			*s.seek, err = strconv.ParseInt(value, 10, 64)
		case name == "rewinds":
			s.rewinds, err = strconv.ParseInt(value, 10, 64)
		}
		if err != nil {
			return s, fmt.Errorf("the stored position %q is damaged", text)
		}
	}
	return s, nil
}
