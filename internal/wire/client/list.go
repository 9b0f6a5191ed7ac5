package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Each is an out for Do that is called with each item of a list as it arrives. An error of its own stops the list.
// The items were the whole list only if Do returns nil.
type Each[T any] func(T) error

// Into returns an Each that appends to a slice. Unlike decoding a whole list, it never holds the list's text.
func Into[T any](items *[]T) Each[T] {
	return func(item T) error {
		*items = append(*items, item)
		return nil
	}
}

func decode(dec *json.Decoder, out any) error {
	list, isList := out.(interface{ readList(*json.Decoder) error })
	if !isList {
		return dec.Decode(out)
	}
	err := list.readList(dec)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (each Each[T]) readList(dec *json.Decoder) error {
	return readWithin(dec, '{', '}', func() error {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		if key != "items" {
			return dec.Decode(new(json.RawMessage))
		}
		return readWithin(dec, '[', ']', func() error {
			var item T
			if err := dec.Decode(&item); err != nil {
				return err
			}
			return each(item)
		})
	})
}

// readWithin calls read for each element of an object or an array.
func readWithin(dec *json.Decoder, opening, closing json.Delim, read func() error) error {
	if err := expect(dec, opening); err != nil {
		return err
	}
	for dec.More() {
		if err := read(); err != nil {
			return err
		}
	}
	return expect(dec, closing)
}

func expect(dec *json.Decoder, want json.Delim) error {
	got, err := dec.Token()
	if err == nil && got != want {
		return fmt.Errorf("it is not a list: want %v", want)
	}
	return err
}
