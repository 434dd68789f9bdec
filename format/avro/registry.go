package avro

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/format"
)

const (
	maxResponse   = 16 << 20
	maxReferences = 1000

	codeNoSchema = 40403 // the registry's own code, which a wrong URL's 404 lacks
)

// errNoSchema is the one failure that is the message's fault.
var errNoSchema = errors.New("no Avro schema has that id")

// Registry is a schema registry that has Confluent's REST interface. It is
// safe for concurrent use, and remembers every schema that it has fetched.
// Its fields must not change after the first use.
type Registry struct {
	// URL is the registry's address, or several with commas between, which
	// are tried in order. Each may hold a user name and password.
	URL string
	// Username and Password are for basic authentication.
	Username, Password string
	// Token is for bearer authentication.
	Token string
	// Timeout bounds each request. Zero means 30 seconds.
	Timeout time.Duration
	// Client makes the requests, and is where TLS is set up. Nil means
	// http.DefaultClient.
	Client *http.Client

	schemas sync.Map // *shape by id
}

// String returns the registry's addresses, without any secret.
func (r *Registry) String() string {
	servers, _ := r.servers()
	names := make([]string, len(servers))
	for i, u := range servers {
		names[i] = u.Scheme + "://" + u.Host + u.EscapedPath()
	}
	return "schema registry " + strings.Join(names, ",")
}

// GoString is String, so that no verb prints a secret.
func (r *Registry) GoString() string { return r.String() }

func (r *Registry) servers() ([]*url.URL, error) {
	var servers []*url.URL
	for address := range strings.SplitSeq(r.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(address))
		// Neither the address nor err is shown, and an @ outside the user
		// is refused, as each may be a password that was not escaped.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, errors.New("the schema registry's URL is not of the form http[s]://[user:password@]host[:port][/path]")
		}
		servers = append(servers, u)
	}
	return servers, nil
}

// registered is the registry's answer about a schema.
type registered struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ErrorCode int `json:"error_code"`
}

func (r *Registry) schema(ctx context.Context, id uint32) (*shape, error) {
	known, _ := r.schemas.Load(id)
	if s, ok := known.(*shape); ok {
		return s, nil
	}
	var s *shape
	texts, err := r.collect(ctx, fmt.Sprint("/schemas/ids/", id), map[string]bool{})
	if err == nil {
		s, err = parseShape(false, texts...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: schema %d: %w", r, id, err)
	}
	r.schemas.Store(id, s)
	return s, nil
}

// collect returns the schema at path, after those it refers to that are not yet seen.
func (r *Registry) collect(ctx context.Context, path string, seen map[string]bool) (texts []string, err error) {
	if seen[path] = true; len(seen) > maxReferences {
		return nil, fmt.Errorf("it refers to more than %d others", maxReferences)
	}
	answer, err := r.get(ctx, path)
	if err != nil {
		return nil, err
	}
	if answer.SchemaType != "" && answer.SchemaType != "AVRO" {
		return nil, fmt.Errorf("%w: its type is %.20q", errNoSchema, answer.SchemaType)
	}
	for _, ref := range answer.References {
		if path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version); !seen[path] {
			more, err := r.collect(ctx, path, seen)
			if err != nil {
				return nil, fmt.Errorf("reference to %q: %w", ref.Subject, err)
			}
			texts = append(texts, more...)
		}
	}
	return append(texts, answer.Schema), nil
}

// get asks each server in turn, until one is available.
func (r *Registry) get(ctx context.Context, path string) (answer registered, err error) {
	servers, err := r.servers()
	for _, server := range servers {
		if answer, err = r.ask(ctx, server, path); ctx.Err() != nil {
			return answer, ctx.Err()
		} else if !errors.Is(err, format.ErrUnavailable) {
			break
		}
	}
	return answer, err
}

func (r *Registry) ask(ctx context.Context, server *url.URL, path string) (answer registered, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, 30*time.Second))
	defer cancel()
	address := server.Scheme + "://" + server.Host + strings.TrimRight(server.EscapedPath(), "/") + path
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return answer, err
	}
	req.Close = true // requests are rare, and an idle connection would outlive the pipeline
	req.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	switch password, _ := server.User.Password(); {
	case r.Token != "":
		req.Header.Set("Authorization", "Bearer "+r.Token)
	case r.Username != "":
		req.SetBasicAuth(r.Username, r.Password)
	case server.User != nil:
		req.SetBasicAuth(server.User.Username(), password)
	}

	resp, err := cmp.Or(r.Client, http.DefaultClient).Do(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return answer, err
	} else if err != nil {
		return answer, fmt.Errorf("%w: %w", format.ErrUnavailable, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse))
	if err != nil {
		return answer, fmt.Errorf("%w: %w", format.ErrUnavailable, err)
	}
	return readAnswer(resp.StatusCode, body)
}

// readAnswer never quotes the body, in which a proxy may echo the request.
func readAnswer(status int, body []byte) (answer registered, err error) {
	err = json.Unmarshal(body, &answer)
	switch {
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return answer, fmt.Errorf("%w: HTTP %d %s", format.ErrUnavailable, status, http.StatusText(status))
	case status == http.StatusNotFound && answer.ErrorCode == codeNoSchema:
		return answer, errNoSchema
	case status != http.StatusOK:
		return answer, fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	case err != nil || answer.Schema == "":
		return answer, fmt.Errorf("the answer is not a schema in JSON of under %d MiB", maxResponse>>20)
	}
	return answer, nil
}
