package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/state/store"
)

// onDatabase adds the flags of a command that opens a database itself.
func (c *command) onDatabase(at *store.Place, data, force string, forced *bool) *command {
	c.Flags().StringVar(&at.Data, "data", "", data)
	c.Flags().StringVar(&at.URL, "db", "", "a PostgreSQL URL")
	c.Flags().BoolVar(forced, "force", false, force)
	return c.standalone()
}

func (a *app) backupCommand() *command {
	var at store.Place
	var force bool
	about := help{
		Use:     "backup FILE",
		Short:   "Save the database as it is at one moment, while it serves",
		Example: "backup berth.backup",
	}
	run := func(args []string) error {
		switch info, err := os.Stat(args[0]); {
		case err == nil && !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a plain file", args[0])
		case err == nil && info.Size() > 0 && !force:
			return fmt.Errorf("%s already exists; --force replaces it", args[0])
		}
		// FILE appears only once it is whole.
		dir, err := os.MkdirTemp(filepath.Dir(args[0]), ".berth-backup-")
		if err != nil {
			return fmt.Errorf("%s cannot be written: %w", args[0], errors.Unwrap(err))
		}
		defer os.RemoveAll(dir)
		file, err := os.OpenFile(filepath.Join(dir, "backup"), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if at != (store.Place{}) {
			err = a.backUpDirectly(at, file.Name())
		} else {
			err = a.downloadBackup(file)
		}
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := os.Rename(file.Name(), args[0]); err != nil {
			return err
		}
		a.notef("Saved %s. It holds secrets, so keep it as you would the database.", args[0])
		return nil
	}
	return a.command(about, run).onDatabase(&at, "read this data folder, rather than ask the server", "replace FILE if it exists", &force)
}

func (a *app) downloadBackup(file *os.File) (err error) {
	if a.config, err = loadConfig(); err != nil {
		return err
	}
	return a.do(http.MethodGet, operator("backup"), nil, file)
}

func (a *app) backUpDirectly(at store.Place, path string) error {
	db, err := store.OpenToRead(a.cmd.Context(), at)
	if err != nil {
		return err
	}
	return errors.Join(db.Backup(a.cmd.Context(), path), db.Close())
}

func (a *app) restoreCommand() *command {
	var at store.Place
	var force bool
	dataHelp := "the data folder, whose server must be stopped (default ./" + defaultData + ")"
	about := help{
		Use:   "restore FILE",
		Short: "Put a backup in a data folder or in PostgreSQL",
		Example: "restore berth.backup --data=/var/lib/berth\n" +
			"restore berth.backup --db=postgres://berth@db.example.com/berth",
	}
	run := func(args []string) error {
		at.Data = cmp.Or(at.Data, defaultData)
		err := store.Restore(a.cmd.Context(), args[0], at, force)
		if err == nil {
			a.notef("Restored %s. Start the server, and run 'berth check'.", args[0])
		}
		return err
	}
	return a.command(about, run).onDatabase(&at, dataHelp, "replace the installation that is there", &force)
}

func (a *app) migrateCommand() *command {
	var at store.Place
	var force bool
	about := help{
		Use:     "migrate",
		Short:   "Move a stopped server's SQLite database to PostgreSQL",
		Example: "migrate --data=/var/lib/berth --db=postgres://berth@db.example.com/berth",
	}
	run := func([]string) error {
		at.Data = cmp.Or(at.Data, defaultData)
		err := store.Move(a.cmd.Context(), at, force)
		if err == nil {
			a.notef("Moved. From now on, start every server with --db. The SQLite database in %s is left as it was.", at.Data)
		}
		return err
	}
	cmd := a.command(about, run)
	cmd.onDatabase(&at, "the data folder (default ./"+defaultData+")", "replace the installation that PostgreSQL holds", &force)
	return cmd.requires("db")
}
