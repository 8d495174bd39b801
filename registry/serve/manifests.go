package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/serve/internal/schema1"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

// maxListed bounds the blobs of one manifest that get a record. The upstream is asked about the others.
const maxListed = 256

// maxMediaType is the limit of RFC 6838, in bytes.
const maxMediaType = 255

var mediaTypeSyntax = regexp.MustCompile(`^[\w.+-]+/[\w.+-]+$`)

// manifests reads manifests and configs by digest: from the storage, else from the upstream.
//
// The cache of package source cannot do this job. It gives its content to anyone who knows the
// digest, while the storage keeps each repository and each login apart.
type manifests struct {
	log logrus.FieldLogger
}

// get returns a manifest as a descriptor with Data. Requests for one manifest share one call to the upstream.
func (m *manifests) get(ctx context.Context, repo repository, digest v1.Hash) (v1.Descriptor, origin, error) {
	stored, storageErr := repo.records.Descriptor(storage.Manifest, digest)
	if stored != nil {
		return *stored, fromStorage, nil
	}
	found, err := repo.manifestCalls.Do(ctx, repo.at(digest), func(ctx context.Context) (v1.Descriptor, error) {
		// Another call may have stored the manifest since the look-up above.
		if stored, _ := repo.records.Descriptor(storage.Manifest, digest); stored != nil {
			return *stored, nil
		}
		raw, err := ask(ctx, repo, func(ctx context.Context) ([]byte, error) { return readByDigest(ctx, repo, digest) })
		if err != nil {
			return v1.Descriptor{}, err
		}
		return m.add(repo, digest, raw)
	})
	if err != nil && storageErr != nil {
		// The unreadable record may be a corrected manifest, which the upstream never had.
		// So report the storage's error, and not the upstream's 404.
		err = storageErr
	}
	return found, fromUpstream, err
}

// readByDigest reads a manifest of any format from the upstream, and verifies it.
func readByDigest(ctx context.Context, repo repository, digest v1.Hash) (raw []byte, err error) {
	from := repo.open(repo.metadata)
	err = store.RetryCorrupt(func() error {
		raw, err = from.ReadAnyManifest(ctx, digest.String())
		if err == nil && !schema1.Matches(digest, raw) {
			return blob.Corrupt(digest)
		}
		return err
	})
	return raw, outageIfGateway(err)
}

// readByTag reads a manifest of any format from the upstream, and computes its digest.
func readByTag(ctx context.Context, repo repository, tag string) (v1.Descriptor, error) {
	raw, err := repo.open(repo.metadata).ReadAnyManifest(ctx, tag)
	digest := store.Describe(schema1.Unsigned(raw)).Digest
	return v1.Descriptor{Digest: digest, Data: raw}, outageIfGateway(err)
}

// A manifestDocument has the fields that tell the formats of manifests apart.
type manifestDocument struct {
	SchemaVersion                           int
	MediaType                               types.MediaType
	Config, Manifests, FSLayers, Signatures json.RawMessage
	Layers                                  []json.RawMessage
}

// mediaType returns "" for a document that is no manifest, such as a gateway's status page.
func (doc manifestDocument) mediaType() types.MediaType {
	switch {
	case doc.MediaType != "":
		return doc.MediaType
	case doc.SchemaVersion == 1 && doc.FSLayers != nil && doc.Signatures != nil:
		return types.DockerManifestSchema1Signed
	case doc.SchemaVersion == 1 && doc.FSLayers != nil:
		return types.DockerManifestSchema1
	// Of the later formats, only the OCI ones may leave mediaType out.
	case doc.SchemaVersion == 2 && doc.Config != nil:
		return types.OCIManifestSchema1
	case doc.SchemaVersion == 2 && doc.Manifests != nil:
		return types.OCIImageIndex
	}
	return ""
}

// add stores a verified manifest from the upstream, and records which blobs it lists.
func (m *manifests) add(repo repository, digest v1.Hash, raw []byte) (_ v1.Descriptor, err error) {
	defer func() { repo.countError(err) }()
	repo.bytes.Add(float64(len(raw)))
	var doc manifestDocument
	if err := json.Unmarshal(raw, &doc); err != nil {
		return v1.Descriptor{}, fmt.Errorf("%w: %s is not a manifest: %w", manifest.ErrInvalid, digest, err)
	}
	desc := v1.Descriptor{MediaType: doc.mediaType(), Digest: digest, Size: int64(len(raw)), Data: raw}
	if len(desc.MediaType) > maxMediaType || !mediaTypeSyntax.MatchString(string(desc.MediaType)) {
		return v1.Descriptor{}, fmt.Errorf("%w: %s is not a manifest: it has no valid media type", manifest.ErrInvalid, digest)
	}
	layers := doc.Layers[:min(len(doc.Layers), maxListed)]
	for _, entry := range append(layers, doc.Config) {
		var listed v1.Descriptor
		isValid := json.Unmarshal(entry, &listed) == nil && listed.Digest.Hex != "" && listed.Size >= 0
		// A registry accepts a manifest without having its layers with URLs. So such a layer gets no record.
		if isValid && len(listed.URLs) == 0 {
			// If the storage fails, the manifest's own write reports it.
			_ = repo.records.Remember(storage.Listed, v1.Descriptor{MediaType: listed.MediaType, Digest: listed.Digest, Size: listed.Size})
		}
	}
	if err := repo.records.Remember(storage.Manifest, desc); err != nil {
		m.log.WithError(err).Warn("the manifest was served but not stored")
	}
	return desc, nil
}

// config reads a config into memory. Package manifest has already checked that it is not too large.
func (m *manifests) config(ctx context.Context, repo repository, desc v1.Descriptor) ([]byte, error) {
	if stored, _ := repo.records.Descriptor(storage.Listed, desc.Digest); stored != nil && stored.Data != nil {
		return stored.Data, nil
	}
	data, err := ask(ctx, repo, func(ctx context.Context) ([]byte, error) {
		return store.ReadBlob(ctx, &blob.Content{Descriptor: desc, Open: repo.opener(repo.metadata, desc)})
	})
	if err != nil {
		return nil, err
	}
	record := v1.Descriptor{MediaType: desc.MediaType, Digest: desc.Digest, Size: desc.Size, Data: data}
	_ = repo.records.Remember(storage.Listed, record) // if this fails, the config is read again next time
	return data, nil
}
