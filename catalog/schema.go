package catalog

import (
	"slices"
	"strings"
)

// Column is a column of a table, or a field of a struct.
type Column struct {
	Name    string
	Type    Type
	Comment string
}

// Schema is a list of columns. Every column may hold NULL.
type Schema []Column

// Index returns the position of the named column, or -1. An exact match is
// preferred to one in another case.
func (s Schema) Index(name string) int {
	if i := slices.IndexFunc(s, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Names returns the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.Name
	}
	return names
}

// Equal reports whether two schemas have the same names and types in the same
// order, ignoring comments and the case of names.
func (s Schema) Equal(other Schema) bool {
	return slices.EqualFunc(s, other, func(a, b Column) bool {
		return strings.EqualFold(a.Name, b.Name) && a.Type.Equal(b.Type)
	})
}

// String returns the schema in the form that [ParseSchema] reads.
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, c := range s {
		parts[i] = quoteUnless(plainName, c.Name) + " " + c.Type.String()
	}
	return strings.Join(parts, ", ")
}
