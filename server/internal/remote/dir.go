package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/howdah-store/howdah/server/internal/blob"
)

const (
	// unfinishedDir holds uploads until they are whole. No key may lie in it.
	unfinishedDir = ".unfinished"

	// renameAttempts bounds the race with other processes that remove a directory once it is empty.
	renameAttempts = 8
)

// Dir is remote storage in a directory, which several processes may share.
type Dir struct {
	root string

	// tree keeps files out of a new directory until the way to that directory is durable.
	tree sync.RWMutex
}

// NewDir opens the directory, and creates it if it is missing.
func NewDir(root string) (*Dir, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		err = makeDirs(filepath.Join(root, unfinishedDir))
	}
	if err != nil {
		return nil, fmt.Errorf("open remote storage: %w", err)
	}
	return &Dir{root: root}, nil
}

// Path returns the directory.
func (d *Dir) Path() string { return d.root }

// Put implements Storage: it syncs the file, renames it, and syncs its directory.
func (d *Dir) Put(ctx context.Context, key string, body io.Reader, size int64) error {
	target, err := d.locate(key)
	if err != nil {
		return err
	}
	unfinished := filepath.Join(d.root, unfinishedDir, rand.Text())
	err = writeSynced(unfinished, body, size)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = d.publish(unfinished, target)
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(unfinished) // DropUnfinished is the second chance.
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = fmt.Errorf("%w: %w", blob.ErrNoSpace, err)
	}
	return fmt.Errorf("upload %q: %w", key, err)
}

// PutOnce implements Storage.
func (d *Dir) PutOnce(ctx context.Context, key string, body []byte) error {
	return d.Put(ctx, key, bytes.NewReader(body), int64(len(body)))
}

// Get implements Storage.
func (d *Dir) Get(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	name, err := d.locate(key)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read %q: %w", key, err)
	}
	if length == ToEnd {
		length = math.MaxInt64 - offset
	}
	return readCloser{io.NewSectionReader(file, offset, length), file}, nil
}

// Delete implements Storage. It also removes the directories that it leaves empty.
func (d *Dir) Delete(_ context.Context, keys []string) error {
	failed := map[string]error{}
	dirs := map[string]bool{}
	for _, key := range keys {
		name, err := d.locate(key)
		if err == nil {
			err = os.Remove(name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failed[key] = err
			continue
		}
		dirs[path.Dir(key)] = true
	}
	for dir := range dirs {
		if err := d.prune(dir); err != nil {
			return fmt.Errorf("delete from %q: %w", dir, err)
		}
	}
	return deleteError(failed)
}

// DropUnfinished implements Storage. It spares a file that was written to since the time.
func (d *Dir) DropUnfinished(_ context.Context, before time.Time) error {
	dir := filepath.Join(d.root, unfinishedDir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.ModTime().Before(before) {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (d *Dir) locate(key string) (string, error) {
	if !fs.ValidPath(key) || strings.HasPrefix(key, ".") {
		return "", fmt.Errorf("%q is not a valid key for remote storage", key)
	}
	return filepath.Join(d.root, key), nil
}

func (d *Dir) publish(unfinished, target string) error {
	for attempt := 1; ; attempt++ {
		d.tree.RLock()
		err := os.Rename(unfinished, target)
		d.tree.RUnlock()
		if err == nil {
			return syncDir(filepath.Dir(target))
		}
		if !errors.Is(err, fs.ErrNotExist) || attempt == renameAttempts {
			return err
		}
		d.tree.Lock()
		err = makeDirs(filepath.Dir(target))
		d.tree.Unlock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

// prune removes dir and its parents as far as they are empty, and makes the removals durable.
func (d *Dir) prune(dir string) error {
	for ; dir != "."; dir = path.Dir(dir) {
		if err := syscall.Rmdir(filepath.Join(d.root, dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err := syncDir(filepath.Join(d.root, dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func writeSynced(name string, body io.Reader, size int64) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	written, err := io.Copy(file, body)
	if err == nil {
		err = checkSize(written, size)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// makeDirs is os.MkdirAll, made durable.
func makeDirs(dir string) error {
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeDirs(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o700)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
