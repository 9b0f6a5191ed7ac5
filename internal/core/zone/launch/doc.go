// Package launch owns what starts many instances, or lets them wait: bulk creates, groups, resize requests and their addresses.
package launch
