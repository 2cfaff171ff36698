package deletion

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/howdah-store/howdah/server/internal/disk"
)

const formatVersion = 1

// file is the queue on disk. It is not synced: any earlier state of the queue is safe to act on, and
// the checksum keeps a damaged one from naming the wrong object.
type file struct {
	dir  string
	disk disk.FS
}

type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32"`
	Entries  json.RawMessage `json:"entries"`
}

func (f file) path() string { return filepath.Join(f.dir, "deletion-queue.json") }

func (f file) load() ([]*entry, error) {
	raw, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("load the deletion queue: %w", err)
	}
	var stored envelope
	err = json.Unmarshal(raw, &stored)
	if stored.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this Howdah reads up to %d", f.path(), stored.Version, formatVersion)
	}
	var entries []*entry
	if err != nil || crc32.ChecksumIEEE(stored.Entries) != stored.Checksum || json.Unmarshal(stored.Entries, &entries) != nil {
		slog.Warn("the deletion queue is damaged, so its objects are left for scrub", "file", f.path())
		return nil, nil //nolint:nilerr // Losing the queue only leaks (rule 7).
	}
	return entries, nil
}

func (f file) store(entries []entry) error {
	body, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	raw, err := json.Marshal(envelope{Version: formatVersion, Checksum: crc32.ChecksumIEEE(body), Entries: body})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	next, err := f.disk.Create(f.path() + ".new")
	if err != nil {
		return err
	}
	_, err = next.Write(raw)
	if err := errors.Join(err, next.Close()); err != nil {
		return err
	}
	return f.disk.Rename(f.path()+".new", f.path())
}
