// Package sourcekind has what the stores of this module can tell package manifest
// about an image, beyond the methods of manifest.Source.
package sourcekind

import v1 "github.com/google/go-containerregistry/pkg/v1"

// DockerArchive is a source in an archive of Docker's format. That format has no indexes. Its
// manifest.json names one child of each image, and Docker's classic store loads that child on every host.
type DockerArchive interface {
	// DockerChild returns the digest of that child, or zero if the archive names none.
	DockerChild() v1.Hash
}

// Sparse is a source whose children are fetched when a client asks for them, as in a pull-through
// mirror. A rewrite does not read the children that are for other systems than Windows, so they
// may be missing. Their entries stay unchanged, and are listed in the Blobs of their index's Node.
type Sparse interface {
	IsSparse()
}
