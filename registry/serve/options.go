package serve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
)

const defaultMaxSize = 50_000_000_000

// Options configures a [Server]. Upstreams and Storage are required.
type Options struct {
	// Upstreams are the registries to mirror. One with a prefix allows only the
	// repositories under that prefix. A request names its upstream in the ns
	// parameter, else in the first element of its path. If it names none, it is for the first.
	Upstreams []registry.Mirror
	// Rewrite corrects the image of each tag. Its zero value changes nothing.
	// An image is corrected for every host that can run it, as if AllowUnmatched were set.
	// One that has no Windows child, or cannot be rewritten, is served as it is.
	Rewrite manifest.Options
	// Isolations replaces Rewrite.Isolation for the repositories under a REGISTRY[/PREFIX]. The longest prefix wins.
	Isolations map[registry.Mirror]platform.Isolation
	// Refresh is how long a tag's digest is used before the upstream is asked
	// again. Zero asks on each pull.
	Refresh time.Duration

	// Storage is the folder for all content. Do not delete it: corrected images
	// exist nowhere else. Any number of servers may share it.
	Storage string
	// MaxSize is the size in bytes above which the least recently used blobs are evicted. Zero means 50 GB.
	MaxSize int64

	// Registries says how to reach each upstream. Its keys are as [registry.Mirror.Registry] gives them.
	Registries map[string]registry.Connection
	// Keychain has the logins for the upstreams without a Connection.Auth. Nil
	// reads them anonymously, and [authn.DefaultKeychain] uses Docker's config.
	Keychain authn.Keychain
	// Concurrency and StallTimeout are as in [registry.Options]. Requests for
	// blobs are counted apart from the others, so that they never delay a tag.
	Concurrency  int
	StallTimeout time.Duration

	// Log gets one line for each request and for each decision about an image,
	// and the requests to upstreams at debug level. Nil logs nothing.
	Log logrus.FieldLogger
}

// Validate reports options that [New] would refuse. It reads and writes nothing.
func (o Options) Validate() error {
	switch {
	case len(o.Upstreams) == 0:
		return errors.New("no upstream is listed")
	case o.Storage == "":
		return errors.New("no storage folder is given")
	case o.MaxSize < 0 || o.Refresh < 0:
		return errors.New("neither MaxSize nor Refresh may be negative")
	}
	for _, upstream := range o.Upstreams {
		if upstream.Registry() == "" {
			return fmt.Errorf("the upstream %q is not a registry", upstream)
		}
		if upstream.PerRegistry() {
			return fmt.Errorf("the upstream %q has {registry}, which only a mirror's prefix may have", upstream)
		}
	}
	all, err := newIsolations(o.Isolations, o.Upstreams)
	if err != nil {
		return err
	}
	return all.validate(o.Rewrite)
}

func (o Options) withDefaults() Options {
	o.MaxSize = cmp.Or(o.MaxSize, defaultMaxSize)
	o.Concurrency = cmp.Or(max(o.Concurrency, 0), registry.DefaultConcurrency)
	o.StallTimeout = cmp.Or(max(o.StallTimeout, 0), registry.DefaultStallTimeout)
	if o.Log == nil {
		o.Log = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
	}
	return o
}

// restrictsAccess reports whether an upstream has a prefix or credentials.
func (o Options) restrictsAccess() bool {
	return o.Keychain != nil || slices.ContainsFunc(o.Upstreams, func(upstream registry.Mirror) bool {
		connection := o.Registries[upstream.Registry()]
		hasPrefix := upstream.String() != upstream.Registry()
		return hasPrefix || connection.Auth != nil || connection.Certificate != nil
	})
}
