// Command berth is the Berth server and its command line.
package main

import (
	"os"

	"github.com/berth/berth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
