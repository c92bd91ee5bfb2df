//! An authority, and the certificates that it signs.

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

pub(super) struct Identity {
    key: PKey<Private>,
    certificate: X509,
}

impl Identity {
    /// A certificate for 127.0.0.1 and no host name. With no issuer, it is an authority's own.
    pub(super) fn new(common_name: &str, issuer: Option<&Self>) -> Result<Self, ErrorStack> {
        let key = PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)?;
        let (mut name, mut certificate) = (X509Name::builder()?, X509::builder()?);
        name.append_entry_by_text("CN", common_name)?;
        let name = name.build();
        certificate.set_version(2)?;
        certificate.set_subject_name(&name)?;
        certificate.set_issuer_name(issuer.map_or(&name, |issuer| issuer.certificate.subject_name()))?;
        certificate.set_pubkey(&key)?;
        certificate.set_not_before(&*Asn1Time::from_unix(0)?)?;
        certificate.set_not_after(&*Asn1Time::days_from_now(1)?)?;
        let extension = match issuer {
            Some(_) => SubjectAlternativeName::new()
                .ip("127.0.0.1")
                .build(&certificate.x509v3_context(None, None))?,
            None => BasicConstraints::new().critical().ca().build()?,
        };
        certificate.append_extension(extension)?;
        certificate.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256())?;
        Ok(Self { key, certificate: certificate.build() })
    }

    pub(super) fn certificate(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub(super) fn key(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    pub(super) fn pkcs12(&self, password: &str) -> Vec<u8> {
        Pkcs12::builder().pkey(&self.key).cert(&self.certificate).build2(password).unwrap().to_der().unwrap()
    }
}

/// PEM as one value of a Java properties file.
pub(super) fn continued(pem: &str) -> String {
    pem.trim().replace('\n', " \\\n  ")
}
