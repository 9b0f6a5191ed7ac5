// Package apitest holds the tests that start a whole server and call it over HTTP.
package apitest
