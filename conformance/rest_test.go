package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// rest makes a call that must succeed.
func (s *session) rest(method, path, body string) string {
	s.t.Helper()
	status, answer := s.send(method, path, body, "")
	if status != http.StatusOK || strings.Contains(answer, `"error"`) {
		s.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (s *session) send(method, path, body, token string) (status int, answer string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	s.must(err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	s.must(err)
	return resp.StatusCode, string(text)
}

// get returns an answer as text to match. Its keys are sorted, and it has no white space between them.
func (s *session) get(path string, query ...string) result {
	s.t.Helper()
	values := url.Values{}
	for i := 0; i < len(query); i += 2 {
		values.Set(query[i], query[i+1])
	}
	var answer any
	s.must(json.Unmarshal([]byte(s.rest("GET", path+"?"+values.Encode(), "")), &answer))
	text, err := json.Marshal(answer)
	s.must(err)
	return result{t: s.t, command: path, stdout: string(text)}
}

const reservations = "/compute/v1/projects/team-a/zones/" + zone + "/reservations"

func reservation(name string, count int) json.RawMessage {
	return fmt.Appendf(nil, `{"name":%q,"specificReservation":{"count":%d,"instanceProperties":{"machineType":%q}}}`, name, count, a4x)
}
