import java.io.FileInputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.KeyStore;
import java.security.Provider;
import java.security.Security;
import java.util.Map;
import javax.net.ssl.*;
import javax.security.auth.callback.CallbackHandler;
import javax.security.sasl.*;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.*;
import org.apache.thrift.transport.layered.TFramedTransport;

/** Serves the metastore on six more ports, through Thrift's own transports and the JDK's TLS and Kerberos. */
public class Transports {
    static void serve(TProcessor processor, String dir, int port) throws Exception {
        listen(processor, socket(port + 1), new TFramedTransport.Factory());
        listen(processor, tlsSocket(dir, port + 2), new TTransportFactory());
        Security.addProvider(new Provider("Plain", "1", "") {{
            put("SaslServerFactory.PLAIN", Plain.class.getName());
        }});
        listen(processor, socket(port + 3), new TSaslServerTransport.Factory("PLAIN", "hive", "127.0.0.1", Map.of(), null));
        CallbackHandler anyone = callbacks -> ((AuthorizeCallback) callbacks[0]).setAuthorized(true);
        int next = port + 4;
        for (String protection : new String[] {"auth", "auth-int", "auth-conf"}) {
            listen(processor, socket(next++),
                    new TSaslServerTransport.Factory("GSSAPI", "hive", null, Map.of(Sasl.QOP, protection), anyone));
        }
    }

    static TServerSocket socket(int port) throws Exception {
        return new TServerSocket(new InetSocketAddress("127.0.0.1", port));
    }

    /** Demands a client certificate. The one certificate in the store is the server's, the client's and their issuer. */
    static TServerSocket tlsSocket(String dir, int port) throws Exception {
        char[] password = "testing".toCharArray();
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(new FileInputStream(dir + "/tls.p12"), password);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        SSLServerSocket socket = (SSLServerSocket) context.getServerSocketFactory()
                .createServerSocket(port, 50, InetAddress.getByName("127.0.0.1"));
        socket.setNeedClientAuth(true);
        return new TServerSocket(socket);
    }

    static void listen(TProcessor processor, TServerSocket socket, TTransportFactory transports) {
        TThreadPoolServer.Args args = new TThreadPoolServer.Args(socket).processor(processor).transportFactory(transports);
        new Thread(new TThreadPoolServer(args.minWorkerThreads(1))::serve).start();
    }

    /** The JDK has no server for PLAIN. This one knows the user alice, with the password "testing". */
    public static class Plain implements SaslServer, SaslServerFactory {
        private boolean complete;

        @Override public byte[] evaluateResponse(byte[] response) throws SaslException {
            complete = new String(response, StandardCharsets.UTF_8).equals("\0alice\0testing");
            if (!complete) throw new SaslException("wrong user or password");
            return null;
        }
        @Override public SaslServer createSaslServer(String m, String p, String s, Map<String, ?> o, CallbackHandler h) { return new Plain(); }
        @Override public String[] getMechanismNames(Map<String, ?> options) { return new String[] {"PLAIN"}; }
        @Override public String getMechanismName() { return "PLAIN"; }
        @Override public boolean isComplete() { return complete; }
        @Override public String getAuthorizationID() { return "alice"; }
        @Override public Object getNegotiatedProperty(String name) { return null; }
        @Override public byte[] wrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        @Override public byte[] unwrap(byte[] bytes, int offset, int length) { throw new IllegalStateException(); }
        @Override public void dispose() {}
    }
}
