//! Makes certificates, for those who bring none of their own.

use jiff::{SignedDuration, Timestamp, tz::Offset};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, Error, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, date_time_ymd,
};

/// How long a certificate lasts if nothing renews it.
pub const LONG_LIFE_DAYS: i64 = 3650;

/// An authority that signs servers' certificates, and no other authority's.
pub fn authority(common_name: &str) -> CertificateParams {
    let mut parameters = named(CertificateParams::default(), common_name, LONG_LIFE_DAYS);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    parameters
}

/// A server that goes by these names or addresses.
pub fn server(common_name: &str, names: Vec<String>, days: i64) -> Result<CertificateParams, Error> {
    let mut parameters = named(CertificateParams::new(names)?, common_name, days);
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    parameters.use_authority_key_identifier_extension = true;
    Ok(parameters)
}

fn named(mut parameters: CertificateParams, common_name: &str, days: i64) -> CertificateParams {
    let in_days = |days: i64| {
        let date = Offset::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24 * days));
        date_time_ymd(date.year().into(), date.month().cast_unsigned(), date.day().cast_unsigned())
    };
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.serial_number = Some(rand::random::<u64>().into());
    // From yesterday, for clocks that are behind.
    (parameters.not_before, parameters.not_after) = (in_days(-1), in_days(days));
    parameters
}
