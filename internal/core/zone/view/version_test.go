package view

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/berth/berth/internal/core/zone/model"
)

// fill sets everything under v, one value at a time, and calls changed after each.
func fill(v reflect.Value, path string, changed func(path string)) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), path+"."+v.Type().Field(i).Name, changed)
		}
		return
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		changed(path)
		fill(v.Elem(), path, changed)
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		changed(path)
		fill(v.Index(0), path, changed)
		return
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, key := range []string{"a", "b", "c"} {
			entry := reflect.New(v.Type().Elem()).Elem()
			fill(entry, path, func(path string) {
				v.SetMapIndex(reflect.ValueOf(key), entry)
				changed(path)
			})
		}
		return
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
	changed(path)
}

func TestEveryFieldChangesTheVersionAndStorageDoesNot(t *testing.T) {
	for _, kind := range []reflect.Type{reflect.TypeFor[model.Reservation](), reflect.TypeFor[model.Draft]()} {
		record := reflect.New(kind)
		seen := map[digest]bool{emptyDigest.value(record): true}
		fill(record.Elem(), kind.Name(), func(path string) {
			version := emptyDigest.value(record)
			if seen[version] {
				t.Errorf("setting %s gave a version that was seen before", path)
			}
			seen[version] = true

			stored, err := json.Marshal(record.Interface())
			if err != nil {
				t.Fatal(err)
			}
			loaded := reflect.New(kind)
			if err := json.Unmarshal(stored, loaded.Interface()); err != nil || emptyDigest.value(loaded) != version {
				t.Errorf("with %s set, a stored copy has another version (%v)", path, err)
			}
		})
	}
}
