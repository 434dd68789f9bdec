import java.io.File;
import java.io.PrintWriter;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.common.type.*;
import org.apache.hadoop.hive.ql.io.orc.*;
import org.apache.hadoop.hive.ql.io.sarg.*;
import org.apache.hadoop.hive.serde2.io.DateWritable;
import org.apache.hadoop.hive.serde2.io.HiveDecimalWritable;
import org.apache.hadoop.hive.serde2.objectinspector.*;
import org.apache.hadoop.hive.serde2.typeinfo.DecimalTypeInfo;
import org.apache.hadoop.io.Writable;

/**
 * Reads ORC files with the reader and SerDe of any Hive from 1.2 to 4.
 *
 * <p>Arguments: a file of filters, a folder for results, then ORC files whose first column counts
 * the rows. For each NAME it writes NAME.rows, a line of text per row; NAME.filtered, a line per
 * filter with the rows that were not skipped; and NAME, the same rows from Hive's own writer.
 */
public class HiveOrc {
  public static void main(String[] args) throws Exception {
    List<String> filters = Files.readAllLines(new File(args[0]).toPath());
    for (String file : Arrays.copyOfRange(args, 2, args.length)) {
      String out = args[1] + "/" + new File(file).getName();
      Configuration conf = new Configuration();
      conf.set("orc.proleptic.gregorian.default", "true");
      Reader reader = OrcFile.createReader(new Path(file), OrcFile.readerOptions(conf));
      StructObjectInspector inspector = (StructObjectInspector) reader.getObjectInspector();

      String codec = new File(file).getName().split("[-.]")[0].toUpperCase();
      for (String key : new String[] {"orc.compress", "hive.exec.orc.default.compress"}) {
        conf.set(key, codec);
      }
      OrcFile.WriterOptions options = OrcFile.writerOptions(conf).inspector(inspector);
      if (file.contains("merged")) {
        options.version(OrcFile.Version.V_0_11).bloomFilterColumns("id,name");
      }
      Writer writer = OrcFile.createWriter(new Path(out), options);
      OrcSerde serde = serde(conf, inspector);
      List<String> rows = new ArrayList<>();
      for (RecordReader records = reader.rows(); records.hasNext(); ) {
        Object row = records.next(null);
        rows.add(text(serde.deserialize((Writable) row), serde.getObjectInspector()));
        writer.addRow(row);
      }
      writer.close();
      Files.write(new File(out + ".rows").toPath(), rows);

      try (PrintWriter kept = new PrintWriter(out + ".filtered")) {
        for (String filter : filters) {
          kept.println(filtered(reader, inspector, filter.split("\t"), rows));
        }
      }
    }
  }

  /** Returns the SerDe of a table with the file's columns. Hive 4's also takes a partition's properties. */
  static OrcSerde serde(Configuration conf, StructObjectInspector file) throws Exception {
    StringJoiner names = new StringJoiner(","), types = new StringJoiner(":");
    for (StructField f : file.getAllStructFieldRefs()) {
      names.add(f.getFieldName());
      types.add(f.getFieldObjectInspector().getTypeName());
    }
    Properties table = new Properties();
    table.setProperty("columns", names.toString());
    table.setProperty("columns.types", types.toString());
    OrcSerde serde = new OrcSerde();
    try {
      OrcSerde.class.getMethod("initialize", Configuration.class, Properties.class).invoke(serde, conf, table);
    } catch (NoSuchMethodException e) {
      OrcSerde.class.getMethod("initialize", Configuration.class, Properties.class, Properties.class).invoke(serde, conf, table, null);
    }
    return serde;
  }

  /** Returns the numbers of the rows that a filter lets through, which must be as in a full scan. */
  static String filtered(Reader reader, StructObjectInspector inspector, String[] filter, List<String> rows)
      throws Exception {
    String[] names = new String[reader.getTypes().size()];
    for (int i = 0; i < inspector.getAllStructFieldRefs().size(); i++) {
      names[reader.getTypes().get(0).getSubtypes(i)] = inspector.getAllStructFieldRefs().get(i).getFieldName();
    }
    Reader.Options options = new Reader.Options();
    options.searchArgument(argument(filter), names);
    StringBuilder kept = new StringBuilder();
    for (RecordReader records = reader.rowsOptions(options); records.hasNext(); ) {
      String row = text(records.next(null), inspector);
      int id = Integer.parseInt(row.substring(1, row.indexOf(' ')));
      if (!row.equals(rows.get(id))) {
        throw new IllegalStateException(Arrays.toString(filter) + " gave " + row + " for " + rows.get(id));
      }
      kept.append(id).append(' ');
    }
    return kept.toString();
  }

  /** Builds a filter of a column, an operator, a type and a literal. Hive 1.2's builder takes no type. */
  @SuppressWarnings({"unchecked", "rawtypes"})
  static SearchArgument argument(String[] filter) throws Exception {
    boolean negated = filter[1].equals(">=");
    String name = filter[1].equals("=") ? "equals" : filter[1].equals("null") ? "isNull" : "lessThan";
    SearchArgument.Builder builder = SearchArgumentFactory.newBuilder();
    builder = negated ? builder.startNot() : builder.startAnd();
    for (Method method : SearchArgument.Builder.class.getMethods()) {
      if (!method.getName().equals(name)) {
        continue;
      }
      List<Object> args = new ArrayList<>(Collections.singleton(filter[0]));
      boolean typed = Arrays.asList(method.getParameterTypes()).contains(PredicateLeaf.Type.class);
      if (typed) {
        args.add(Enum.valueOf((Class) PredicateLeaf.Type.class, filter[2]));
      }
      if (!name.equals("isNull")) {
        args.add(literal(filter[2], filter[3], typed));
      }
      method.invoke(builder, args.toArray());
    }
    return builder.end().build();
  }

  static Object literal(String type, String text, boolean typed) {
    switch (type) {
      case "LONG": return Long.valueOf(text);
      case "FLOAT": return Double.valueOf(text);
      case "BOOLEAN": return Boolean.valueOf(text);
      case "DATE":
        java.sql.Date date = java.sql.Date.valueOf(text);
        return typed ? date : new DateWritable(date);
      case "TIMESTAMP": return java.sql.Timestamp.valueOf(text);
      case "DECIMAL": return typed ? new HiveDecimalWritable(HiveDecimal.create(text)) : HiveDecimal.create(text);
      default: return text;
    }
  }

  static String text(Object value, ObjectInspector inspector) {
    if (value == null) {
      return "null";
    }
    List<String> parts = new ArrayList<>();
    switch (inspector.getCategory()) {
      case STRUCT:
        StructObjectInspector struct = (StructObjectInspector) inspector;
        for (StructField f : struct.getAllStructFieldRefs()) {
          parts.add(text(struct.getStructFieldData(value, f), f.getFieldObjectInspector()));
        }
        break;
      case LIST:
        ListObjectInspector list = (ListObjectInspector) inspector;
        for (Object element : list.getList(value)) {
          parts.add(text(element, list.getListElementObjectInspector()));
        }
        break;
      case MAP:
        MapObjectInspector map = (MapObjectInspector) inspector;
        map.getMap(value).forEach((k, v) ->
            parts.add(text(k, map.getMapKeyObjectInspector()) + "=" + text(v, map.getMapValueObjectInspector())));
        Collections.sort(parts);
        break;
      case UNION:
        UnionObjectInspector union = (UnionObjectInspector) inspector;
        return text(union.getField(value), union.getObjectInspectors().get(union.getTag(value)));
      default:
        return scalar(value, (PrimitiveObjectInspector) inspector);
    }
    return "[" + String.join(" ", parts) + "]";
  }

  static String scalar(Object stored, PrimitiveObjectInspector inspector) {
    Object value = inspector.getPrimitiveJavaObject(stored);
    switch (inspector.getPrimitiveCategory()) {
      case FLOAT:
      case DOUBLE: return Long.toString(Double.doubleToLongBits(((Number) value).doubleValue()));
      case DECIMAL:
        int scale = ((DecimalTypeInfo) inspector.getTypeInfo()).scale();
        return ((HiveDecimal) value).bigDecimalValue().setScale(scale).unscaledValue().toString();
      case TIMESTAMP: return value.toString().replaceAll("(\\.\\d*?)0*$", "$1").replaceAll("\\.$", "");
      case BINARY: return Base64.getEncoder().encodeToString((byte[]) value);
      case CHAR: value = ((HiveChar) value).getStrippedValue(); // and on as text
      case STRING:
      case VARCHAR: return Base64.getEncoder().encodeToString(value.toString().getBytes(StandardCharsets.UTF_8));
      default: return value.toString();
    }
  }
}
