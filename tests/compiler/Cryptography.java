// flags: -Xbatch -XX:-TieredCompilation
// jdk: 25 28

import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The CPU's instructions for checksums, digests and ciphers agree with the library's own code, which answers first. */
public class Cryptography {
    static final int CASES = 12, CALLS = 1_200;
    static final ByteBuffer DIRECT = ByteBuffer.allocateDirect(1_000);

    interface Work {
        Object on(Random random) throws GeneralSecurityException;
    }

    static byte[] bytes(Random random, int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    static long checksum(Checksum sum, Random random) {
        byte[] data = bytes(random, 3 + random.nextInt(990));
        sum.update(data[0]);
        sum.update(data, 2, data.length - 3);
        sum.update(DIRECT.clear().put(data).flip().position(1));
        return sum.getValue();
    }

    static String digest(String name, Random random) throws GeneralSecurityException {
        byte[] data = bytes(random, 1 + random.nextInt(random.nextInt(8) == 0 ? 5000 : 400));
        MessageDigest digest = MessageDigest.getInstance(name);
        digest.update(data, 1, data.length - 1);
        return HexFormat.of().formatHex(digest.digest());
    }

    /** Encrypts in two pieces, and decrypts in place. */
    static Object encrypt(Cipher cipher, Random random) throws GeneralSecurityException {
        boolean isAes = cipher.getBlockSize() == 16;
        var key = new SecretKeySpec(bytes(random, isAes ? 16 + 8 * random.nextInt(3) : 8), isAes ? "AES" : "DES");
        byte[] start = bytes(random, cipher.getBlockSize());
        // Half of the counters soon carry into their upper half.
        Arrays.fill(start, random.nextBoolean() ? 4 : start.length, start.length, (byte) -1);
        var parameters = cipher.getAlgorithm().contains("GCM") ? new GCMParameterSpec(128, start)
                : cipher.getAlgorithm().contains("ECB") ? null : new IvParameterSpec(start);
        byte[] plain = bytes(random, 40 + random.nextInt(isAes ? 1500 : 9)), secret = new byte[1600];
        int split = random.nextBoolean() ? 16 : random.nextInt(40);
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        int length = cipher.update(plain, 0, split, secret, 1);
        length += cipher.doFinal(plain, split, plain.length - split, secret, 1 + length);
        ByteBuffer result = ByteBuffer.wrap(secret.clone());
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        length = cipher.doFinal(secret, 1, length, secret, 1);
        Check.that(Arrays.equals(plain, 0, plain.length, secret, 1, 1 + length), "decrypting gives the text back");
        return result;
    }

    /** The second message ends with the last block that the counter has. */
    static Object chaCha(Random random) throws GeneralSecurityException {
        byte[] key = bytes(random, 32), nonce = bytes(random, 12), plain = bytes(random, 20 + random.nextInt(1200));
        Cipher sealing = Cipher.getInstance("ChaCha20-Poly1305"), stream = Cipher.getInstance("ChaCha20");
        sealing.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "ChaCha20"), new IvParameterSpec(nonce));
        sealing.updateAAD(bytes(random, random.nextInt(40)));
        stream.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "ChaCha20"), new ChaCha20ParameterSpec(nonce, -3));
        return List.of(ByteBuffer.wrap(sealing.update(plain, 0, 19)), ByteBuffer.wrap(sealing.doFinal(plain)),
                ByteBuffer.wrap(stream.doFinal(new byte[3 * 64])));
    }

    /** One character is damaged before the last decoding, which leaves the bytes up to there. */
    static Object base64(Random random) {
        byte[] data = bytes(random, 1 + random.nextInt(300)), decoded = new byte[data.length + 9];
        byte[] plain = Base64.getEncoder().encode(data), url = Base64.getUrlEncoder().encode(data), mime = Base64.getMimeEncoder().encode(data);
        Check.equal(new Object[] {data, data, data},
                new Object[] {Base64.getDecoder().decode(plain), Base64.getUrlDecoder().decode(url), Base64.getMimeDecoder().decode(mime)});
        plain[random.nextInt(plain.length)] = (byte) "@[`{-_:*,.\u0080\u00c1".charAt(random.nextInt(12));
        String message = Check.thrown(IllegalArgumentException.class, () -> Base64.getDecoder().decode(plain, decoded)).getMessage();
        return List.of(new String(url), new String(mime), message, ByteBuffer.wrap(decoded));
    }

    static void compareTiers(Work work) throws GeneralSecurityException {
        List<Object> first = new ArrayList<>();
        for (int call = 0; call < CALLS; call++) {
            Object answer = work.on(new Random(call % CASES * 0x9E3779B97F4A7C15L));
            if (call < CASES) {
                first.add(answer);
            }
            Check.equal(first.get(call % CASES), answer);
        }
    }

    public static void main(String[] args) throws GeneralSecurityException {
        compareTiers(random -> List.of(checksum(new CRC32(), random), checksum(new CRC32C(), random), checksum(new Adler32(), random)));
        compareTiers(random -> List.of(digest("SHA-1", random), digest("SHA-224", random), digest("SHA-256", random)));
        compareTiers(random -> List.of(digest("MD5", random), digest("SHA-512", random), digest("SHA3-256", random), digest("SHA3-512", random)));
        compareTiers(Cryptography::chaCha);
        compareTiers(Cryptography::base64);
        List<Cipher> ciphers = new ArrayList<>();
        for (String name : List.of("ECB/PKCS5Padding", "CBC/PKCS5Padding", "CTR/NoPadding", "GCM/NoPadding")) {
            ciphers.add(Cipher.getInstance("AES/" + name));
        }
        compareTiers(random -> {
            List<Object> results = new ArrayList<>();
            for (Cipher cipher : ciphers) {
                results.add(encrypt(cipher, random));
            }
            return results;
        });
        // The helpers of the modes decline another cipher.
        for (String name : List.of("DES/CBC/PKCS5Padding", "DES/CTR/NoPadding")) {
            encrypt(Cipher.getInstance(name), new Random(1));
        }
        Check.done();
    }
}
