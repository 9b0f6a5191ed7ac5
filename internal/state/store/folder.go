package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// The files of a data folder.
const (
	fileName = "berth.db"
	lockName = "berth.lock"
	// newMark is there until a server has first served from the folder.
	newMark = "berth.new"
	// damagedMark has the next server check the database before it reports good health.
	damagedMark = "berth.damaged"
)

// traceNames are the files that only a server leaves.
var traceNames = []string{lockName, fileName + "-wal", fileName + "-shm", "operator.token"}

// folder is a data folder that this process has locked. It is nil for PostgreSQL.
type folder struct {
	dir  string
	lock *flock.Flock
	// file is the database as it was opened.
	file fs.FileInfo
}

// lockFolder makes a data folder if need be, and refuses one that a server has open.
func lockFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	// The mark comes before the lock's file, which would otherwise pass for a trace of earlier use.
	if len(f.traces()) == 0 && hasDatabase(dir) != nil {
		if err := f.mark(newMark); err != nil {
			return nil, fmt.Errorf("write to the data folder: %w", err)
		}
	}
	switch ok, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !ok:
		return nil, fmt.Errorf("the data folder %s is already in use by another berth server", dir)
	}
	return f, nil
}

func hasDatabase(dir string) error {
	if info, err := os.Stat(filepath.Join(dir, fileName)); err != nil || info.Size() == 0 {
		return fmt.Errorf("there is no database in %s", dir)
	}
	return nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// mark makes an empty file, for which even a full disk has room.
func (f *folder) mark(name string) error { return os.WriteFile(f.path(name), nil, 0o600) }

func (f *folder) remove(names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(f.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) traces() []string {
	return slices.DeleteFunc(slices.Clone(traceNames), func(name string) bool { return !f.has(name) })
}

// lost is the refusal of a folder that has been used, and holds no installation.
func (f *folder) lost() error {
	how, force, leftovers := "gone", "", f.traces()
	if f.has(fileName) {
		how, leftovers = "empty", append(leftovers, fileName)
	}
	if hasDatabase(f.dir) == nil {
		force = " --force"
	}
	return fmt.Errorf(`the data folder %[1]s has been used, but its %[2]s is %[3]s, and starting would forget every booking.
  To restore a backup: berth restore FILE --data=%[1]s%[4]s
  If its server used PostgreSQL: give --db again
  To start afresh: use another --data folder, or remove these from it: %[5]s`, f.dir, fileName, how, force, strings.Join(leftovers, " "))
}

// checkFile fails if the database's name no longer leads to the file that is open.
func (f *folder) checkFile() error {
	if f == nil {
		return nil
	}
	now, err := os.Stat(f.path(fileName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && (!os.SameFile(now, f.file) || now.Size() == 0) {
		return errFileGone
	}
	return err
}

// MarkUsed notes that a server is about to serve from the data folder, which must from now on have its database.
func (s *Store) MarkUsed() error {
	if s.folder == nil {
		return nil
	}
	return s.folder.remove(newMark)
}
