import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Lets tests change tables through HBase's own client. A command is a line of fields parted by
 * tabs. Its answer is the line "ok", once the change is complete, or else the error.
 *
 * <pre>
 * create TABLE FAMILY,... [SPLIT-KEY...]                   replaces a table of that name
 * put TABLE (KEY FAMILY QUALIFIER TIMESTAMP VALUE)...
 * split TABLE KEY | merge TABLE | move TABLE | disable TABLE
 * </pre>
 *
 * Bytes are text with \xNN escapes, or a Java value such as int=-5 or double=1.5.
 */
public class HbaseControl {
    private final Connection connection;
    private final ServerSocket listener;

    HbaseControl(Connection connection, int port) throws IOException {
        this.connection = connection;
        listener = new ServerSocket(port, 50, InetAddress.getLoopbackAddress());
    }

    void serve() throws IOException {
        while (true) {
            Socket socket = listener.accept();
            new Thread(() -> answer(socket)).start();
        }
    }

    private void answer(Socket socket) {
        try (socket; Admin admin = connection.getAdmin()) {
            Reader in = new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8);
            String answer = "ok";
            try {
                run(admin, new BufferedReader(in).readLine().split("\t", -1));
            } catch (Exception e) {
                answer = e.toString();
            }
            socket.getOutputStream().write(Bytes.toBytes(answer + "\n"));
        } catch (IOException e) {
            e.printStackTrace();
        }
    }

    private void run(Admin admin, String[] fields) throws Exception {
        TableName name = TableName.valueOf(fields[1]);
        switch (fields[0]) {
            case "create" -> create(admin, name, fields);
            case "put" -> {
                List<Put> puts = new ArrayList<>();
                for (int i = 2; i < fields.length; i += 5)
                    puts.add(new Put(bytes(fields[i])).addColumn(bytes(fields[i + 1]), bytes(fields[i + 2]),
                            Long.parseLong(fields[i + 3]), bytes(fields[i + 4])));
                try (Table table = connection.getTable(name)) { table.put(puts); }
            }
            case "split" -> {
                byte[] key = bytes(fields[2]);
                for (RegionInfo region : admin.getRegions(name))
                    if (region.containsRow(key)) admin.splitRegionAsync(region.getRegionName(), key).get();
            }
            case "merge" -> {
                List<RegionInfo> regions = admin.getRegions(name);
                admin.mergeRegionsAsync(regions.get(0).getRegionName(), regions.get(1).getRegionName(), false).get();
            }
            case "move" -> {
                for (HRegionLocation at : connection.getRegionLocator(name).getAllRegionLocations())
                    for (ServerName server : admin.getRegionServers())
                        if (!server.equals(at.getServerName())) admin.move(at.getRegion().getEncodedNameAsBytes(), server);
            }
            case "disable" -> admin.disableTable(name);
            default -> throw new IllegalArgumentException(fields[0]);
        }
    }

    private static void create(Admin admin, TableName name, String[] fields) throws IOException {
        String namespace = name.getNamespaceAsString();
        if (Arrays.stream(admin.listNamespaceDescriptors()).noneMatch(known -> known.getName().equals(namespace)))
            admin.createNamespace(NamespaceDescriptor.create(namespace).build());
        if (admin.tableExists(name)) {
            if (admin.isTableEnabled(name)) admin.disableTable(name);
            admin.deleteTable(name);
        }
        TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
        for (String family : fields[2].split(","))
            table.setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(bytes(family)).setMaxVersions(3).build());
        byte[][] splits = Arrays.stream(fields).skip(3).map(HbaseControl::bytes).toArray(byte[][]::new);
        if (splits.length == 0) admin.createTable(table.build());
        else admin.createTable(table.build(), splits);
    }

    private static byte[] bytes(String field) {
        String[] typed = field.split("=", 2);
        return switch (typed.length == 2 ? typed[0] : "") {
            case "boolean" -> Bytes.toBytes(Boolean.parseBoolean(typed[1]));
            case "short" -> Bytes.toBytes(Short.parseShort(typed[1]));
            case "int" -> Bytes.toBytes(Integer.parseInt(typed[1]));
            case "long" -> Bytes.toBytes(Long.parseLong(typed[1]));
            case "float" -> Bytes.toBytes(Float.parseFloat(typed[1]));
            case "double" -> Bytes.toBytes(Double.parseDouble(typed[1]));
            default -> Bytes.toBytesBinary(field);
        };
    }
}
