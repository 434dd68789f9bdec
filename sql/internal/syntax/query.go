package syntax

import "github.com/alecthomas/participle/v2/lexer"

// Query is a SELECT or VALUES.
type Query struct {
	Pos    Position
	With   []*NamedQuery `parser:"('WITH' @@ (',' @@)*)?"`
	Select *Select       `parser:"( @@"`
	Values []*Expr       `parser:"| 'VALUES' @@ (',' @@)*"`
	Inner  *Query        `parser:"| '(' @@ ')' )"`
	Limit  *lexer.Token  `parser:"('LIMIT' @Number | 'FETCH' ('FIRST' | 'NEXT') @Number ('ROW' | 'ROWS') 'ONLY')?"`
}

// NamedQuery is one query of a WITH.
type NamedQuery struct {
	Name    Name   `parser:"@@"`
	Columns []Name `parser:"('(' @@ (',' @@)* ')')?"`
	Query   *Query `parser:"'AS' '(' @@ ')'"`
}

// Select is a query without its LIMIT.
type Select struct {
	Items []*Item `parser:"'SELECT' 'ALL'? @@ (',' @@)*"`
	From  *From   `parser:"('FROM' @@"`
	Joins []*Join `parser:"@@*)?"`
	Where *Expr   `parser:"('WHERE' @@)?"`
}

// Item is an entry of a select list.
type Item struct {
	Expr  *Expr  `parser:"@@"`
	Alias *Alias `parser:"@@?"`
}

// From is a table or subquery that is read.
type From struct {
	Pos     Position
	Query   *Query      `parser:"( '(' @@ ')'"`
	Table   *Path       `parser:"| @@ )"`
	Hints   []*Property `parser:"('/*+' 'OPTIONS' '(' @@ (',' @@)* ')' '*/')?"`
	AsOf    *Expr       `parser:"('FOR' 'SYSTEM_TIME' 'AS' 'OF' @@)?"`
	Alias   *Alias      `parser:"(@@"`
	Columns []Name      `parser:"('(' @@ (',' @@)* ')')?)?"`
	// LateHints are misplaced, after the alias, but plain in their meaning.
	LateHints []*Property `parser:"('/*+' 'OPTIONS' '(' @@ (',' @@)* ')' '*/')?"`
}

// Join joins the tables before it with one more.
type Join struct {
	Pos   Position
	Left  bool   `parser:"( 'JOIN' | 'INNER' 'JOIN' | @'LEFT' 'OUTER'? 'JOIN'"`
	Right bool   `parser:"| @'RIGHT' 'OUTER'? 'JOIN' )"`
	From  *From  `parser:"@@"`
	On    *Expr  `parser:"( 'ON' @@"`
	Using []Name `parser:"| 'USING' '(' @@ (',' @@)* ')' )"`
}

// Path is a name with those of its database and catalog, if they were given.
type Path struct {
	Pos   Position
	Parts []Name `parser:"@@ ('.' @@)*"`
}

// Property is a key and its value.
type Property struct {
	Key   String `parser:"@@ '='"`
	Value String `parser:"@@"`
}

// Insert is an INSERT.
type Insert struct {
	Pos       Position
	Overwrite bool        `parser:"'EXECUTE'? 'INSERT' ('INTO' | @'OVERWRITE' 'INTO'?)"`
	Table     *Path       `parser:"'TABLE'? @@"`
	Hints     []*Property `parser:"('/*+' 'OPTIONS' '(' @@ (',' @@)* ')' '*/')?"`
	Partition *Partition  `parser:"@@?"`
	Columns   []Name      `parser:"((?! '(' ('SELECT' | 'VALUES' | 'WITH' | '(')) '(' @@ (',' @@)* ')')?"`
	Query     *Query      `parser:"@@"`
	Tokens    []lexer.Token
}

// Text returns the statement without its comments and layout.
func (i *Insert) Text() string { return spell(i.Tokens) }

// Partition is a PARTITION clause.
type Partition struct {
	Pos  Position
	Keys []*PartitionKey `parser:"'PARTITION' '(' @@ (',' @@)* ')'"`
}

// PartitionKey names a key, and may give it a value.
type PartitionKey struct {
	Name  Name  `parser:"@@"`
	Value *Expr `parser:"('=' @@)?"`
}
