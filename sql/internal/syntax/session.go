package syntax

// Set is a SET. With no value it shows the setting, and with no key all of them.
type Set struct {
	Key   *String `parser:"'SET' (@@"`
	Value *String `parser:"('=' @@)?)?"`
}

// Reset is a RESET of one setting, or of all.
type Reset struct {
	Key *String `parser:"'RESET' @@?"`
}

// Use is a USE of a catalog or a database.
type Use struct {
	Catalog  *Name `parser:"'USE' ( 'CATALOG' @@"`
	Database *Path `parser:"| @@ )"`
}

// Ignored is a statement that loads Java code, and has nothing to do here.
type Ignored struct {
	Jar     *String     `parser:"  'ADD' 'JAR' @@"`
	Modules []Name      `parser:"| ('LOAD' 'MODULE' | 'UNLOAD' 'MODULE' | 'USE' 'MODULES') @@ (',' @@)*"`
	Options *Properties `parser:"  ('WITH' @@)?"`
}

// Show is a SHOW.
type Show struct {
	Current    string     `parser:"'SHOW' ( 'CURRENT' @('CATALOG' | 'DATABASE')"`
	Create     *Path      `parser:"| 'CREATE' ('TABLE' | 'VIEW') @@"`
	Properties *Path      `parser:"| 'TBLPROPERTIES' @@"`
	Columns    *Path      `parser:"| 'COLUMNS' ('FROM' | 'IN') @@"`
	Partitions *Path      `parser:"| 'PARTITIONS' @@"`
	Partition  *Partition `parser:"  @@?"`
	List       string     `parser:"| @('CATALOGS' | 'DATABASES' | 'SCHEMAS' | 'TABLES' | 'VIEWS' | 'FUNCTIONS')"`
	In         *Path      `parser:"  (('FROM' | 'IN') @@)? )"`
	Not        bool       `parser:"(@'NOT'? 'LIKE'?"`
	Like       *String    `parser:"@@)?"`
}

// Describe is a DESCRIBE.
type Describe struct {
	Database *Path `parser:"('DESCRIBE' | 'DESC') ( ('DATABASE' | 'SCHEMA') 'EXTENDED'? @@"`
	Table    *Path `parser:"| ('EXTENDED' | 'FORMATTED' | 'TABLE') @@ | @@ )"`
}

// StatementSet holds INSERTs that run side by side. A lone INSERT is a set of one.
type StatementSet struct{ Inserts []*Insert }

// begin opens a statement set. In one of its two forms no semicolon follows it.
type begin struct {
	First *Insert `parser:"('BEGIN' 'STATEMENT' 'SET' | 'EXECUTE' 'STATEMENT' 'SET' 'BEGIN') @@?"`
}

type end struct {
	End bool `parser:"@'END'"`
}
