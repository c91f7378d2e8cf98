package ingest

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"footfall/ingest/snowplow"
)

// anyObject makes JSON objects with the given names, and any value under each.
func anyObject(names string) *rapid.Generator[string] {
	var value *rapid.Generator[string]
	object := rapid.Custom(func(t *rapid.T) string {
		members := make([]string, rapid.IntRange(0, 4).Draw(t, "members"))
		for i := range members {
			members[i] = fmt.Sprintf("%q: %s", rapid.SampledFrom(strings.Fields(names)).Draw(t, "name"), value.Draw(t, "value"))
		}
		return "{" + strings.Join(members, ", ") + "}"
	})
	plain := rapid.SampledFrom(strings.Fields(`null true 0 -1.5 "" "é\n" "\ud83d" "page" "identify" "group" "a?token=\u0066fk_x" [] [{}] "e30"`))
	value = rapid.OneOf(plain, plain, plain, plain, object)
	return object
}

func TestAnyMessageMakesOneFitRecord(t *testing.T) {
	in := newIngester(t, sink{check: checkRecord}, Options{})
	segment := anyObject("type event context context properties traits page url search path name screen width height device model os ua-ch library ip userId sessionId campaign")
	parameters, data := anyObject("e eid aid url se_ac se_va cx co tv x"), anyObject("schema data id userId osType tracker contexts")
	rapid.Check(t, func(r *rapid.T) {
		described := func(name string) string { return entity(name, data.Draw(r, name)) }
		for _, decode := range []decodeFunc{
			segmentBatch(`{"batch":[{"type":"page","context":` + segment.Draw(r, "context") + `,"properties":` + segment.Draw(r, "properties") + `},` +
				segment.Draw(r, "message") + `],"context":` + segment.Draw(r, "shared") + `}`),
			snowplowBatch(parameters.Draw(r, "event")+`,{"e":"ue","ue_px":"`+b64(entity("unstruct_event", described("a")))+`","cx":"`+
				b64(entity("contexts", "["+described("web_page")+","+described("client_session")+","+data.Draw(r, "entity")+"]"))+`"}`, snowplow.Request{}),
		} {
			// A batch's context that is no text is a third rejection.
			if result, err := in.Take(t.Context(), keyed(), decode); err != nil || result.Accepted+len(result.Rejected) < 2 || result.Accepted > 2 {
				r.Fatalf("%+v, %v", result, err)
			}
		}
	})
}
