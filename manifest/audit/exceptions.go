package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"github.com/winmirror/winmirror/platform/kube"
)

// Exception accepts the findings that match all its fields. Such findings stay in the
// report, but do not make the report fail, and the image gets no [Correction].
//
// In a pattern, * stands for any text. At least one of Workload and Image must be set.
type Exception struct {
	// Workload is a pattern for NAMESPACE/NAME. A workload that names no namespace may be in any.
	Workload string
	// Image is a pattern for the image's name: as it is written, or in its full or its short form.
	Image string
	// An empty Cause matches every cause.
	Cause  Cause
	Reason string
	// Until is the last day on which the exception applies, in UTC. Zero means that it never expires.
	Until time.Time
	// Origin says where the exception is written, for messages. It may be empty.
	Origin string
}

// String names the exception by its origin and its patterns.
func (e *Exception) String() string {
	patterns := strings.Join(strings.Fields(e.Workload+" "+e.Image), " and ")
	text := fmt.Sprintf("%s: the exception for %s", e.Origin, patterns)
	return strings.TrimPrefix(text, ": ") // Origin may be empty
}

// A matcher is an exception with its patterns compiled.
type matcher struct {
	*Exception
	namespace, name, image func(string) bool
	expired                bool
	matched                bool
}

type exceptions struct {
	all []*matcher
	// byImage has the matchers that fit an image, by its spelling. Many findings share an image.
	byImage map[string][]*matcher
}

func newExceptions(list []Exception, now time.Time) *exceptions {
	x := &exceptions{byImage: map[string][]*matcher{}}
	for i := range list {
		e := &list[i]
		namespace, name, _ := strings.Cut(e.Workload, "/")
		x.all = append(x.all, &matcher{
			Exception: e, namespace: compilePattern(namespace), name: compilePattern(name), image: compilePattern(e.Image),
			expired: !e.Until.IsZero() && !now.Before(e.Until.AddDate(0, 0, 1)),
		})
	}
	return x
}

func compilePattern(pattern string) func(string) bool {
	if !strings.Contains(pattern, "*") {
		return func(text string) bool { return text == pattern }
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, ""))
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(quoted, `\*`, ".*") + `$`).MatchString
}

// forImage returns the matchers whose image pattern fits, and those that have only a workload pattern.
// written is "" for a finding about a whole workload.
func (x *exceptions) forImage(written string) []*matcher {
	matchers, known := x.byImage[written]
	if known {
		return matchers
	}
	var spellings []string
	if named, err := reference.ParseNormalizedNamed(written); err == nil {
		tagged := reference.TagNameOnly(named)
		spellings = []string{tagged.String(), reference.FamiliarString(tagged)}
	}
	if written != "" {
		spellings = append(spellings, written)
	}
	for _, m := range x.all {
		if (m.Image == "" && m.Workload != "") || (m.Image != "" && slices.ContainsFunc(spellings, m.image)) {
			matchers = append(matchers, m)
		}
	}
	x.byImage[written] = matchers
	return matchers
}

// covers reports whether m fits a workload and a cause. w is nil for a finding about nodes.
func (m *matcher) covers(w *kube.Workload, cause Cause) bool {
	switch {
	case m.Cause != "" && m.Cause != cause:
		return false
	case m.Workload == "":
		return true
	case w == nil:
		return false
	}
	inNamespace := w.Namespace == "" || m.namespace(w.Namespace)
	return inNamespace && m.name(w.Name)
}

// match returns the first exception that accepts a finding, or nil.
func (x *exceptions) match(w *kube.Workload, image string, cause Cause) (first *Exception) {
	for _, m := range x.forImage(image) {
		if m.covers(w, cause) {
			m.matched = true
			if !m.expired {
				first = cmp.Or(first, m.Exception)
			}
		}
	}
	return first
}

// holds reports whether an exception keeps the image at the version that the mirror has.
// All the image's workloads share the tag, so an exception for one of them is enough.
func (x *exceptions) holds(img *image) (held bool) {
	for _, m := range x.forImage(img.written) {
		coversStale := func(w *kube.Workload) bool { return m.covers(w, Stale) }
		// An exception for a whole workload says nothing about an image that has no finding.
		if m.Image != "" && (coversStale(nil) || slices.ContainsFunc(img.workloads, coversStale)) {
			m.matched = true // the exception is in use even while the source's tag has not moved
			held = held || !m.expired
		}
	}
	return held
}

// warnings name the exceptions that have expired, and those that match nothing.
func (x *exceptions) warnings() (warnings []string) {
	for _, m := range x.all {
		switch {
		case m.expired:
			warnings = append(warnings, fmt.Sprintf("%s expired on %s, and no longer applies", m, m.Until.Format(time.DateOnly)))
		case !m.matched:
			warnings = append(warnings, fmt.Sprintf("%s matches no finding", m))
		}
	}
	return warnings
}
