package sbatch

import (
	"bufio"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/wire/gres"
)

// Submission is what a user gives sbatch.
type Submission struct {
	// Options holds the arguments before the script, and Script that with its own.
	Options, Script []string
	// values holds each option by its long name, whether it is typed or in the script.
	values map[string]string
	typed  map[string]bool
}

var longNames = map[byte]string{
	'A': "account", 'a': "array", 'c': "cpus-per-task", 'G': "gpus", 'H': "hold", 'N': "nodes", 'n': "ntasks", 'p': "partition",
	's': "oversubscribe", 't': "time", 'w': "nodelist",
}

// switches holds the options that never take the next argument as their value. All others do.
var switches = strings.Fields(`h H I k O Q s v V W consolidate-segments contiguous exclusive get-user-env help hold ignore-pbs immediate
	nice no-kill no-requeue overcommit oversubscribe parsable propagate quiet reboot requeue spread-job spread-segments stepmgr
	test-only usage use-min-nodes verbose version wait`)

// Parse reads sbatch's arguments.
func Parse(args []string) Submission {
	s := Submission{values: map[string]string{}, typed: map[string]bool{}}
	n := eachOption(args, func(name, value string) { s.values[name], s.typed[name] = value, true })
	s.Options, s.Script = args[:n:n], args[n:]
	return s
}

// eachOption returns how many of the arguments are options, or their values.
func eachOption(args []string, take func(name, value string)) (n int) {
	for ; n < len(args) && len(args[n]) > 1 && args[n][0] == '-' && args[n] != "--"; n++ {
		name, value, hasValue := strings.Cut(args[n][2:], "=")
		isLong := args[n][1] == '-'
		if !isLong {
			name, value, hasValue = args[n][1:2], args[n][2:], len(args[n]) > 2
		}
		// A long option may be cut short.
		isSwitch := slices.ContainsFunc(switches, func(whole string) bool { return whole == name || isLong && strings.HasPrefix(whole, name) })
		if !hasValue && !isSwitch && n+1 < len(args) {
			n++
			value = args[n]
		}
		if !isLong {
			name = longNames[name[0]]
		}
		take(name, value)
	}
	return n
}

var directiveWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'#])+|#.*`)

// ReadDirectives adds the options in a script's #SBATCH lines. As in Slurm, they end at its first command.
func (s Submission) ReadDirectives(script io.Reader) {
	unquote := strings.NewReplacer(`"`, "", "'", "")
	for lines := bufio.NewScanner(script); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); line != "" && line[0] != '#' {
			return
		}
		directive, found := strings.CutPrefix(lines.Text(), "#SBATCH")
		if !found {
			continue
		}
		if strings.TrimSpace(directive) == "hetjob" {
			s.values["hetjob"] = ""
		}
		words := directiveWord.FindAllString(directive, -1)
		for i := range words {
			words[i] = unquote.Replace(words[i])
		}
		eachOption(words, func(name, value string) {
			if !s.typed[name] {
				s.values[name] = value
			}
		})
	}
}

// variables holds the option that each of sbatch's own variables stands for, of those that say how large a job is.
var variables = map[string]string{
	"ARRAY_INX": "array", "CPUS_PER_GPU": "cpus-per-gpu", "EXCLUSIVE": "exclusive", "GPUS": "gpus", "GPUS_PER_NODE": "gpus-per-node",
	"GPUS_PER_TASK": "gpus-per-task", "GRES": "gres", "MEM_PER_CPU": "mem-per-cpu", "MEM_PER_GPU": "mem-per-gpu", "MEM_PER_NODE": "mem",
	"TIMELIMIT": "time",
}

// ReadEnvironment adds the options that sbatch takes from its environment.
func (s Submission) ReadEnvironment(getenv func(string) string) {
	for variable, option := range variables {
		if value := getenv("SBATCH_" + variable); value != "" {
			s.values[option] = value
		}
	}
}

// Has reports whether it gives an option, by its long name.
func (s Submission) Has(option string) bool {
	_, has := s.values[option]
	return has
}

func (s Submission) says(options []string) bool { return slices.ContainsFunc(options, s.Has) }

// GPUsPerNode returns how many the job asks for with --gres.
func (s Submission) GPUsPerNode() int { return gres.GPUs(s.values["gres"]) }
