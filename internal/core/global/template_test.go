package global

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/base/problem"
	"github.com/berth/berth/internal/base/record"
)

func TestProjectsTemplatesAreBounded(t *testing.T) {
	for size, most := range map[int]int{2: MaxTemplates, 1 << 20: MaxTemplateBytes >> 20} {
		tx, properties := New().Begin(1, 1), make([]byte, size)
		template := func(project string, n int) Template {
			return Template{Meta: record.Meta{Project: project, Name: fmt.Sprint("t", n)}, Scope: "global", Properties: properties}
		}
		for n := range most - 1 {
			tx.put(new(template("a", n)))
		}
		_, errLast := tx.CreateTemplate(template("a", most))
		_, errOver := tx.CreateTemplate(template("a", most+1))
		_, errOther := tx.CreateTemplate(template("ab", 0))
		if errLast != nil || !problem.Is(errOver, problem.KindQuota) || errOther != nil {
			t.Errorf("of %d bytes each: the last %v, one more %v, another project's %v", size, errLast, errOver, errOther)
		}
	}
}
