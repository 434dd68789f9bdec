package local

import (
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/rules"
)

// The records are the stored form of the catalog's objects. A change to them
// that an older release would misread needs a new formatVersion.

type databaseRecord struct {
	Comment    string            `json:"comment,omitempty"`
	Location   string            `json:"location"`
	Properties map[string]string `json:"properties,omitempty"`
}

type tableRecord struct {
	// ID is the number of the edit that created the table. It finds the
	// partitions, which so follow a rename and never outlive a drop.
	ID int `json:"id"`
	filesRecord
	Comment           string         `json:"comment,omitempty"`
	PartitionKeys     []columnRecord `json:"partitionKeys,omitempty"`
	External          bool           `json:"external,omitempty"`
	Buckets           int            `json:"buckets,omitempty"`
	SkewedDirectories bool           `json:"skewedDirectories,omitempty"`
	View              string         `json:"view,omitempty"`
}

type partitionRecord struct {
	Values []string `json:"values"`
	filesRecord
}

// filesRecord is what tables and partitions have in common.
type filesRecord struct {
	Location        string            `json:"location,omitempty"`
	Columns         []columnRecord    `json:"columns,omitempty"`
	SerDe           string            `json:"serde"`
	InputFormat     string            `json:"inputFormat"`
	OutputFormat    string            `json:"outputFormat"`
	SerDeProperties map[string]string `json:"serdeProperties,omitempty"`
	Properties      map[string]string `json:"properties,omitempty"`
	Created         int64             `json:"created"`
}

type columnRecord struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Comment string `json:"comment,omitempty"`
}

func encodeColumns(s catalog.Schema) (records []columnRecord) {
	for _, c := range s {
		records = append(records, columnRecord{c.Name, c.Type.String(), c.Comment})
	}
	return records
}

func decodeColumns(records []columnRecord) (s catalog.Schema) {
	for _, r := range records {
		s = append(s, catalog.Column{Name: r.Name, Type: rules.StoredType(r.Type), Comment: r.Comment})
	}
	return s
}

func (c *Catalog) encodeFiles(location string, columns catalog.Schema, f catalog.Format, properties map[string]string, created time.Time) filesRecord {
	return filesRecord{
		Location: c.relative(location), Columns: encodeColumns(columns),
		SerDe: f.SerDe, InputFormat: f.InputFormat, OutputFormat: f.OutputFormat, SerDeProperties: f.Properties,
		Properties: properties, Created: created.Unix(),
	}
}

func (r filesRecord) format() catalog.Format {
	return catalog.Format{SerDe: r.SerDe, InputFormat: r.InputFormat, OutputFormat: r.OutputFormat, Properties: r.SerDeProperties}
}

func (c *Catalog) encodeDatabase(db catalog.Database) *databaseRecord {
	return &databaseRecord{Comment: db.Comment, Location: c.relative(db.Location), Properties: db.Properties}
}

func (c *Catalog) decodeDatabase(name string, r *databaseRecord) catalog.Database {
	return rules.CloneDatabase(catalog.Database{Name: name, Comment: r.Comment, Location: c.absolute(r.Location), Properties: r.Properties})
}

func (c *Catalog) encodeTable(id int, t catalog.Table) *tableRecord {
	return &tableRecord{
		ID: id, filesRecord: c.encodeFiles(t.Location, t.Columns, t.Format, t.Properties, t.Created),
		Comment: t.Comment, PartitionKeys: encodeColumns(t.PartitionKeys), External: t.External,
		Buckets: t.Buckets, SkewedDirectories: t.SkewedDirectories, View: t.View,
	}
}

func (c *Catalog) decodeTable(database, name string, r *tableRecord) catalog.Table {
	return rules.CloneTable(catalog.Table{
		Database: database, Name: name, Comment: r.Comment,
		Columns: decodeColumns(r.Columns), PartitionKeys: decodeColumns(r.PartitionKeys),
		Format: r.format(), Location: c.absolute(r.Location), External: r.External, Properties: r.Properties,
		Buckets: r.Buckets, SkewedDirectories: r.SkewedDirectories, View: r.View, Created: time.Unix(r.Created, 0).UTC(),
	})
}

func (c *Catalog) encodePartition(p catalog.Partition) *partitionRecord {
	return &partitionRecord{p.Values, c.encodeFiles(p.Location, p.Columns, p.Format, p.Properties, p.Created)}
}

func (c *Catalog) decodePartition(r *partitionRecord) catalog.Partition {
	return rules.ClonePartition(catalog.Partition{
		Values: r.Values, Location: c.absolute(r.Location), Format: r.format(),
		Columns: decodeColumns(r.Columns), Properties: r.Properties, Created: time.Unix(r.Created, 0).UTC(),
	})
}
