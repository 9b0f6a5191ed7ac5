package compute

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api/etag"
	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/state/panics"
	"github.com/berth/berth/internal/wire/gce"
)

// batchPart is one request of a batch.
type batchPart struct {
	contentID string
	request   *http.Request
}

func (p batchPart) reads() bool { return p.request.Method == http.MethodGet }

// maxBatchPageBytes is how much a batch answers before its lists shrink to one item a page.
const maxBatchPageBytes = 32 << 20

// batchAllowance is what is left for the remaining parts, which run one at a time.
type batchAllowance struct{ bytes int }

type batchKey struct{}

// pageBytes returns the most bytes of items for a page of a list.
func pageBytes(ctx context.Context) int {
	if shared, ok := ctx.Value(batchKey{}).(*batchAllowance); ok {
		return min(shared.bytes, maxPageBytes)
	}
	return maxPageBytes
}

// serveBatch runs each part as a request of its own, with the outer request's
// credentials. A batch that cannot be read whole runs none of them.
func (api *API) serveBatch(w http.ResponseWriter, r *http.Request) {
	var parts []batchPart
	caller, err := api.Identify(r)
	if err == nil {
		parts, err = readBatch(w, r)
	}
	if err != nil {
		gce.WriteError(w, r, api.Log, err)
		return
	}
	ctx := r.Context()
	// A list's page stays in memory until its part has been sent, which is after the list itself has ended.
	if slices.ContainsFunc(parts, batchPart.reads) {
		var end func()
		if ctx, end, err = api.Control.BeginLongRead(ctx, caller); err != nil {
			gce.WriteError(w, r, api.Log, err)
			return
		}
		defer end()
	}
	out := multipart.NewWriter(w)
	w.Header().Set("Content-Type", "multipart/mixed; boundary="+out.Boundary())
	shared := &batchAllowance{bytes: maxBatchPageBytes}
	ctx = context.WithValue(ctx, batchKey{}, shared)
	for _, part := range parts {
		if ctx.Err() != nil {
			return
		}
		reply := api.servePart(part.request.WithContext(ctx))
		shared.bytes -= reply.Len()
		header := textproto.MIMEHeader{"Content-Type": {"application/http"}}
		if part.contentID != "" {
			header["Content-ID"] = []string{"<response-" + strings.Trim(part.contentID, "<>") + ">"}
		}
		to, err := out.CreatePart(header)
		if err != nil || writePart(to, reply) != nil {
			return // the caller has gone
		}
	}
	_ = out.Close()
}

// servePart keeps a panic to its own part. The caller must still hear what the others did.
func (api *API) servePart(r *http.Request) *gce.Reply {
	reply := gce.NewReply(http.Header{})
	if bug := panics.In(func() { api.ServeHTTP(reply, r) }); bug != nil {
		reply = gce.NewReply(http.Header{})
		api.answerPanic(reply, r, bug)
	}
	return reply
}

func writePart(w io.Writer, reply *gce.Reply) error {
	response := reply.Response()
	defer response.Body.Close()
	return response.Write(w)
}

func readBatch(w http.ResponseWriter, r *http.Request) ([]batchPart, error) {
	// A batch has no ETag. Each part takes an If-Match of its own.
	if _, err := etag.Read(r, nil, ""); err != nil {
		return nil, err
	}
	media, params, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if err != nil || media != "multipart/mixed" || params["boundary"] == "" {
		return nil, problem.Invalid("Content-Type", r.Header.Get("Content-Type"), "A batch must be multipart/mixed, with a boundary.")
	}
	body, err := gce.ReadBody(w, r, maxBatchBody)
	if err != nil {
		return nil, err
	}
	var parts []batchPart
	for in := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := in.NextPart()
		switch {
		case err == io.EOF && len(parts) > 0: //nolint:errorlint // a wrapped EOF is a batch cut short
			return parts, nil
		case len(parts) == maxBatchParts:
			return nil, problem.New(problem.KindMalformed, "A batch holds at most %d parts.", maxBatchParts)
		case err == nil:
			var inner *http.Request
			if inner, err = readPart(part, r); err == nil {
				parts = append(parts, batchPart{part.Header.Get("Content-ID"), inner})
				continue
			}
		}
		return nil, problem.New(problem.KindMalformed, "Part %d of the batch is malformed: %s.", len(parts)+1, problem.Clip(err.Error()))
	}
}

// readPart is laxer than http.ReadRequest, as clients need: a part may leave out the
// protocol, the length and the blank line, and its body runs to the boundary.
func readPart(part io.Reader, outer *http.Request) (*http.Request, error) {
	data, err := io.ReadAll(part)
	if err != nil {
		return nil, err
	}
	in := textproto.NewReader(bufio.NewReader(io.MultiReader(bytes.NewReader(data), strings.NewReader("\n\n"))))
	line, _ := in.ReadLine() // there is always one
	words := strings.Fields(line)
	if len(words) < 2 {
		return nil, errors.New("it does not start with a method and a URL")
	}
	target, err := url.Parse(words[1])
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(target.Path, "/compute/") {
		return nil, fmt.Errorf("its path %q is not under /compute/", target.Path)
	}
	header, err := in.ReadMIMEHeader()
	if err != nil {
		return nil, err
	}
	inner, err := http.NewRequestWithContext(outer.Context(), words[0], target.RequestURI(), in.R)
	if err != nil {
		return nil, err
	}
	inner.Header = http.Header(header)
	inner.Header["Authorization"], inner.Header["Cookie"] = outer.Header["Authorization"], outer.Header["Cookie"]
	return inner, nil
}
