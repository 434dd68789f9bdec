package commit

import "github.com/hivepipe/hivepipe/catalog"

// Validate lists what [Open] would find wrong with the options and with the
// table's commit properties. It touches neither catalog nor storage.
func (o Options) Validate(table catalog.Table) error {
	_, err := o.resolve(table.With(o.Properties))
	return err
}
