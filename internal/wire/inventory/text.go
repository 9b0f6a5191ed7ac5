package inventory

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file's text as UTF-8. Its errors do not name the file.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return Text(file)
}

// Text is ReadText for a file that is open.
func Text(file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, MaxFileSize+1), unicode.BOMOverride(encoding.Nop.NewDecoder())))
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return data, err
}
