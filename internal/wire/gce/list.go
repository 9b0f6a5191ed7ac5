package gce

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/http"
)

// listBufferBytes is how much of a list is gathered before it is sent.
const listBufferBytes = 32 << 10

// WriteList answers with an object that has the items and, unless it is empty, the token. The items must always encode.
// If ctx ends or a write fails, it stops and aborts the response, so that a part is never taken for the whole.
func WriteList[T any](ctx context.Context, w http.ResponseWriter, items iter.Seq[T], nextPageToken string) {
	h := w.Header()
	h["Content-Type"], h["X-Content-Type-Options"] = jsonType, noSniff
	out := bytes.NewBufferString(`{"items":[`)
	encoder := json.NewEncoder(out)
	add := func(prefix string, v any) {
		out.WriteString(prefix)
		if err := encoder.Encode(v); err != nil {
			panic("gce: a response does not encode: " + err.Error())
		}
		out.Truncate(out.Len() - len("\n"))
	}
	separator := ""
	for item := range items {
		AbortOn(ctx.Err())
		add(separator, item)
		separator = ","
		if out.Len() >= listBufferBytes {
			_, err := out.WriteTo(w)
			AbortOn(err)
		}
	}
	AbortOn(ctx.Err()) // the items may have ended for that reason
	out.WriteString("]")
	if nextPageToken != "" {
		add(`,"nextPageToken":`, nextPageToken)
	}
	out.WriteString("}")
	_, err := out.WriteTo(w)
	AbortOn(err)
}

// AbortOn breaks the connection of a response that has begun, unless err is nil. Returning would end it as if it were whole.
func AbortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}
