package serve

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/registry/internal/referrers"
)

// The later pages of a tag list come from the list that was read for the first.
const (
	maxTagLists   = 8
	maxTagListAge = time.Minute
)

type tagList struct {
	tags []string // sorted
	read time.Time
}

func (s *Server) listTags(ctx context.Context, repo repository, laterPage bool) ([]string, error) {
	if list, ok := s.tagLists.Get(repo.String()); ok && laterPage && time.Since(list.read) < maxTagListAge {
		return list.tags, nil
	}
	return repo.tagListCalls.Do(ctx, repo.String(), func(ctx context.Context) ([]string, error) {
		all, err := ask(ctx, repo, func(ctx context.Context) ([]string, error) {
			all, err := repo.open(repo.metadata).Tags(ctx)
			return all, outageIfGateway(err)
		})
		if err != nil {
			return nil, err
		}
		slices.Sort(all)
		all = slices.Compact(all)
		s.tagLists.Add(repo.String(), tagList{all, time.Now()})
		return all, nil
	})
}

func (s *Server) serveTagList(ctx context.Context, w *response, r *http.Request, repo repository, req request) error {
	all, err := s.listTags(ctx, repo, req.last != "")
	if err != nil {
		return err
	}
	start, found := slices.BinarySearch(all, req.last)
	if found {
		start++
	}
	rest := all[start:]
	page := rest[:min(req.limit, len(rest))]
	if len(page) > 0 && len(page) < len(rest) {
		next := url.Values{"n": {strconv.Itoa(req.limit)}, "last": {page[len(page)-1]}}
		if req.namespace != "" {
			next.Set("ns", req.namespace)
		}
		w.Header().Set("Link", fmt.Sprintf(`</v2/%s/tags/list?%s>; rel="next"`, req.name, next.Encode()))
	}
	type document struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	// The copy is never nil, so that an empty page is [] and not null.
	return writeJSON(w, r, "application/json", document{req.name, append([]string{}, page...)})
}

// serveReferrers lists the referrers of a digest. It includes those under the upstream's
// fallback tag, because a client does not read that tag once this route has answered.
func serveReferrers(ctx context.Context, w *response, r *http.Request, repo repository, req request) error {
	all, err := repo.referrersCalls.Do(ctx, repo.at(req.digest), func(ctx context.Context) ([]v1.Descriptor, error) {
		return ask(ctx, repo, func(ctx context.Context) ([]v1.Descriptor, error) {
			return referrers.List(ctx, upstreamStore{repo.open(repo.metadata)}, req.digest)
		})
	})
	if err != nil {
		return err
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{}}
	for _, entry := range all {
		if req.artifactType == "" || entry.ArtifactType == req.artifactType {
			index.Manifests = append(index.Manifests, entry)
		}
	}
	if req.artifactType != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	return writeJSON(w, r, string(index.MediaType), index)
}
