package cli

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/wire/client"
)

var hostWord = regexp.MustCompile(`(^| )host(s?(?:[ .,:;]|$))`)

// plain rewrites one of the server's sentences in a researcher's words: with nodes, and local times.
func plain(sentence string) string {
	return hostWord.ReplaceAllString(timeline.Localize(sentence, time.Local), "${1}node$2")
}

func (a *app) warnPlainly(warnings []string) {
	for _, warning := range warnings {
		a.warn(plain(warning))
	}
}

// flagsOfFields holds what a researcher typed for each field that the server may refuse.
var flagsOfFields = map[string]string{
	"name": "NAME", "gpus": "--gpus", "nodes": "--nodes", "type": "--type", "duration": "--for", "zone": "--zone",
	"startTime": "--at", "latestStartTime": "--latest", "by": "--by",
}

// plainError rewrites the server's refusal of something in a project. Other errors stay as they are.
func plainError(err error, project string) error {
	refusal := client.AsError(err)
	switch {
	case refusal == nil || refusal.Kind == problem.KindUnauthenticated:
		return err
	case refusal.Kind == problem.KindDenied:
		return fmt.Errorf("you may not do that in project %s; 'berth projects list' shows those that you are in", project)
	}
	if flag := flagsOfFields[path.Ext("." + refusal.Field)[1:]]; flag != "" {
		return errors.New(flag + ": " + plain(refusal.Cause))
	}
	// The lines after the first are commands to copy.
	sentence, commands, _ := strings.Cut(refusal.Cause, "\n")
	return errors.New(strings.TrimSpace(plain(sentence) + "\n" + commands))
}

// typedTime returns one of the server's times as it would be typed here.
func typedTime(text string) string {
	t, _ := time.Parse(time.RFC3339, text) // the server wrote it
	return timeline.Typed(t, time.Local)
}

// placeFlags returns --project and --zone as they were typed, for a command that is to be copied.
func (a *app) placeFlags() (flags []string) {
	for _, name := range []string{"project", "zone"} {
		if a.changed(name) {
			flags = append(flags, "--"+name+"="+a.cmd.Flags().Lookup(name).Value.String())
		}
	}
	return flags
}
