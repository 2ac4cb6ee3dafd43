//! The few calls of the system's GSSAPI library (RFC 2744) that a Kerberos client needs.
//!
//! The library is loaded when first used, so that building needs no Kerberos headers and running
//! without Kerberos needs no library. Every call into C is in this file.

use std::ffi::{c_int, c_void};
use std::io::{self, ErrorKind};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

const LIBRARY: &str = if cfg!(target_os = "macos") {
    "libgssapi_krb5.dylib"
} else if cfg!(windows) {
    "gssapi64.dll"
} else {
    "libgssapi_krb5.so.2"
};

const CONTINUE_NEEDED: u32 = 1;
/// Mutual authentication, ordered messages, encryption and integrity.
const FLAGS: u32 = 2 | 8 | 16 | 32;
const GENERAL_STATUS: c_int = 1;
const MECHANISM_STATUS: c_int = 2;

type Handle = *mut c_void;
/// An argument that we leave null, for the library's default.
type Unused = *const c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *mut c_void,
}

#[rustfmt::skip]
struct Api {
    import_name: unsafe extern "C" fn(&mut u32, &Buffer, Unused, &mut Handle) -> u32,
    init_sec_context: unsafe extern "C" fn(
        &mut u32, Unused, &mut Handle, Handle, Unused, u32, u32, Unused, &Buffer, Unused, &mut Buffer, Unused, Unused,
    ) -> u32,
    wrap: unsafe extern "C" fn(&mut u32, Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer) -> u32,
    unwrap: unsafe extern "C" fn(&mut u32, Handle, &Buffer, &mut Buffer, &mut c_int, Unused) -> u32,
    display_status: unsafe extern "C" fn(&mut u32, u32, c_int, Unused, &mut u32, &mut Buffer) -> u32,
    release_buffer: unsafe extern "C" fn(&mut u32, &mut Buffer) -> u32,
    release_name: unsafe extern "C" fn(&mut u32, &mut Handle) -> u32,
    delete_sec_context: unsafe extern "C" fn(&mut u32, &mut Handle, Unused) -> u32,
    _library: libloading::Library,
}

static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(|| {
    // SAFETY: each type above is the RFC's declaration of its function, and the pointers live
    // beside the library, which is never unloaded.
    unsafe {
        let library = libloading::Library::new(LIBRARY)?;
        Ok(Api {
            import_name: *library.get(b"gss_import_name")?,
            init_sec_context: *library.get(b"gss_init_sec_context")?,
            wrap: *library.get(b"gss_wrap")?,
            unwrap: *library.get(b"gss_unwrap")?,
            display_status: *library.get(b"gss_display_status")?,
            release_buffer: *library.get(b"gss_release_buffer")?,
            release_name: *library.get(b"gss_release_name")?,
            delete_sec_context: *library.get(b"gss_delete_sec_context")?,
            _library: library,
        })
    }
});

impl Buffer {
    /// A view of `bytes` for the library to read during one call.
    fn from_bytes(bytes: &[u8]) -> Self {
        let value = if bytes.is_empty() {
            null_mut()
        } else {
            bytes.as_ptr().cast_mut().cast()
        };
        Self {
            length: bytes.len(),
            value,
        }
    }
}

impl Api {
    /// Makes a call that fills a buffer, and returns its major and minor status and the bytes.
    fn call_with_buffer(
        &self,
        call: impl FnOnce(&mut u32, &mut Buffer) -> u32,
    ) -> (u32, u32, Vec<u8>) {
        let (mut minor, mut output, mut bytes) = (0, Buffer::from_bytes(&[]), Vec::new());
        let major = call(&mut minor, &mut output);
        if !output.value.is_null() {
            // SAFETY: the library allocated `length` bytes there, and we free them once, after copying.
            unsafe {
                bytes.extend_from_slice(std::slice::from_raw_parts(
                    output.value.cast::<u8>(),
                    output.length,
                ));
                (self.release_buffer)(&mut 0, &mut output);
            }
        }
        (major, minor, bytes)
    }

    fn create_status_error(&self, major: u32, minor: u32) -> io::Error {
        let (code, kind) = if minor == 0 {
            (major, GENERAL_STATUS)
        } else {
            (minor, MECHANISM_STATUS)
        };
        // SAFETY: the call only writes to the three output arguments.
        let (_, _, text) = self.call_with_buffer(|minor, text| unsafe {
            (self.display_status)(minor, code, kind, null(), &mut 0, text)
        });
        io::Error::new(
            ErrorKind::PermissionDenied,
            format!("Kerberos failed: {}", String::from_utf8_lossy(&text)),
        )
    }

    fn call_checked(&self, call: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> io::Result<Vec<u8>> {
        match self.call_with_buffer(call) {
            (0, _, bytes) => Ok(bytes),
            (major, minor, _) => Err(self.create_status_error(major, minor)),
        }
    }
}

/// A client's security context with one server, using the default credentials.
pub(super) struct SecurityContext {
    api: &'static Api,
    name: Handle,
    handle: Handle,
    /// Whether messages are encrypted as well as signed.
    pub(super) encrypt: bool,
}

// SAFETY: GSSAPI handles are tied to no thread, and `&mut self` keeps each to one at a time.
unsafe impl Send for SecurityContext {}

impl SecurityContext {
    pub(super) fn new(principal: &str) -> io::Result<Self> {
        let api = API.as_ref().map_err(|cause| {
            let message = format!(
                "Kerberos needs {LIBRARY}, from the package libgssapi-krb5-2 or krb5-libs: {cause}"
            );
            io::Error::new(ErrorKind::PermissionDenied, message)
        })?;
        let mut context = Self {
            api,
            name: null_mut(),
            handle: null_mut(),
            encrypt: false,
        };
        let text = Buffer::from_bytes(principal.as_bytes());
        // SAFETY: `text` outlives the call, and `Drop` releases the name.
        api.call_checked(|minor, _| unsafe {
            (api.import_name)(minor, &text, null(), &mut context.name)
        })?;
        Ok(context)
    }

    /// Takes the server's token, empty at first, and returns the client's token and whether the
    /// context is complete.
    pub(super) fn process_token(&mut self, token: &[u8]) -> io::Result<(Vec<u8>, bool)> {
        let (api, input) = (self.api, Buffer::from_bytes(token));
        // SAFETY: the handles are the library's own or null, and `token` outlives the call.
        let (major, minor, output) = api.call_with_buffer(|minor, output| unsafe {
            (api.init_sec_context)(
                minor,
                null(),
                &mut self.handle,
                self.name,
                null(),
                FLAGS,
                0,
                null(),
                &input,
                null(),
                output,
                null(),
                null(),
            )
        });
        match major {
            0 | CONTINUE_NEEDED => Ok((output, major == 0)),
            _ => Err(api.create_status_error(major, minor)),
        }
    }

    pub(super) fn wrap(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        let (api, input, mut encrypted) = (self.api, Buffer::from_bytes(message), 0);
        // SAFETY: the handle is the library's own, and `message` outlives the call.
        let wrapped = api.call_checked(|minor, output| unsafe {
            (api.wrap)(
                minor,
                self.handle,
                self.encrypt.into(),
                0,
                &input,
                &mut encrypted,
                output,
            )
        })?;
        self.check_encrypted(encrypted).map(|()| wrapped)
    }

    pub(super) fn unwrap(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        let (api, input, mut encrypted) = (self.api, Buffer::from_bytes(message), 0);
        // SAFETY: the handle is the library's own, and `message` outlives the call.
        let plain = api.call_checked(|minor, output| unsafe {
            (api.unwrap)(minor, self.handle, &input, output, &mut encrypted, null())
        })?;
        self.check_encrypted(encrypted).map(|()| plain)
    }

    fn check_encrypted(&self, encrypted: c_int) -> io::Result<()> {
        if self.encrypt && encrypted == 0 {
            return Err(io::Error::other(
                "a Kerberos message was not encrypted, although encryption was negotiated",
            ));
        }
        Ok(())
    }
}

impl Drop for SecurityContext {
    fn drop(&mut self) {
        // SAFETY: each handle is the library's own, and is not used again.
        unsafe {
            if !self.handle.is_null() {
                (self.api.delete_sec_context)(&mut 0, &mut self.handle, null());
            }
            if !self.name.is_null() {
                (self.api.release_name)(&mut 0, &mut self.name);
            }
        }
    }
}
