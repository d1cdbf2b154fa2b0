use super::*;
use crate::health::tests::assert_groups;

#[test]
fn a_pod_counts_for_its_reason_message_and_counts() {
    let groups: &[&[&str]] = &[
        &[
            "'status':{'phase':'Pending'}",
            "'status':{'phase':'Pending','podIP':'10.0.0.1','startTime':'t','conditions':[{'type':'PodScheduled'}]}",
        ],
        &["'status':{'phase':'Pending','message':'no room'}"],
        &["'status':{'phase':'Pending','reason':'Evicted'}"],
        &["'status':{'phase':'Pending','conditions':[{'type':'PodScheduled','reason':'SchedulingGated'}]}"],
        &["'status':{'phase':'Pending'},'metadata':{'deletionTimestamp':'t'}"],
        &[
            "'status':{'phase':'Running','containerStatuses':[{'ready':true,'state':{'running':{'startedAt':'t'}}}]}",
            "'status':{'containerStatuses':[{'state':{'terminated':{'reason':'Completed'}}},{'ready':true,'state':{'running':{}}}]}",
        ],
        &["'status':{'phase':'Running','containerStatuses':[{'state':{'running':{}}}]}"],
        &["'status':{'phase':'Running','containerStatuses':[{'restartCount':1,'state':{'running':{}}}]}"],
        &[
            "'status':{'containerStatuses':[{'state':{'terminated':{'exitCode':9}}}]}",
            "'status':{'containerStatuses':[{'state':{'terminated':{'exitCode':9}}},{'state':{'waiting':{'reason':'R'}}}]}",
        ],
        &["'status':{'containerStatuses':[{'state':{'terminated':{'signal':9}}}]}"],
    ];
    assert_groups("v1 Pod", digest, groups);
}

#[test]
fn a_pod_counts_for_its_health_message() {
    let groups: &[&[&str]] = &[
        &[
            "'spec':{'restartPolicy':'Always'},'status':{'containerStatuses':[{'state':{'waiting':{'reason':'ErrImagePull','message':'a'}}}]}",
        ],
        &[
            "'spec':{'restartPolicy':'Always'},'status':{'containerStatuses':[{'state':{'waiting':{'reason':'ErrImagePull','message':'b'}}}]}",
        ],
        &["'status':{'phase':'Failed','containerStatuses':[{'state':{'terminated':{'reason':'Error','exitCode':1}}}]}"],
        &["'status':{'phase':'Failed','containerStatuses':[{'state':{'terminated':{'reason':'Error','exitCode':2}}}]}"],
    ];
    assert_groups("v1 Pod", digest, groups);
}

#[test]
fn a_pod_counts_for_its_init_containers_and_sidecars() {
    let groups: &[&[&str]] = &[
        &[
            "'status':{'initContainerStatuses':[{'state':{'waiting':{'reason':'PodInitializing'}}},{}]}",
            "'status':{'initContainerStatuses':[{'state':{'running':{}}},{}]}",
        ],
        &["'status':{'initContainerStatuses':[{'state':{'terminated':{'exitCode':0}}},{}]}"],
        &["'status':{'initContainerStatuses':[{'restartCount':1},{}]}"],
        &["'status':{'initContainerStatuses':[{'state':{'waiting':{'reason':'R'}}}]}"],
        &["'status':{'containerStatuses':[{'state':{'waiting':{'reason':'R'}}}]}"],
        &[
            "'spec':{'initContainers':[{'name':'s','restartPolicy':'Always'}]},'status':{'initContainerStatuses':[{'name':'s','started':true}]}",
        ],
        &[
            "'spec':{'initContainers':[{'name':'s','restartPolicy':'Always'}]},'status':{'initContainerStatuses':[{'name':'s','started':true,'ready':true}]}",
        ],
    ];
    assert_groups("v1 Pod", digest, groups);
}

#[test]
fn a_pod_s_resources_count_only_while_they_differ_from_its_spec() {
    let with = |status| {
        let spec = "'spec':{'containers':[{'name':'c','resources':{'requests':{'cpu':'1'}}}]}";
        format!("{spec},'status':{{'containerStatuses':[{{'name':'c',{status}}}]}}")
    };
    let settled = [&*with("'image':'i'"), &with("'resources':{'requests':{'cpu':'1'}}")];
    assert_groups("v1 Pod", digest, &[&settled, &[&with("'resources':{'requests':{'cpu':'2'}}")]]);
}

#[test]
fn addresses_count_and_other_status_does_not() {
    let balancers: &[&[&str]] = &[
        &["", "'status':{'loadBalancer':{},'conditions':[{}]}"],
        &[
            "'status':{'loadBalancer':{'ingress':[{'ip':'a'}]}}",
            "'status':{'loadBalancer':{'ingress':[{'ip':'a','ipMode':'VIP'}]}}",
        ],
        &["'status':{'loadBalancer':{'ingress':[{'hostname':'a'}]}}"],
    ];
    assert_groups("v1 Service", digest, balancers);
    assert_groups("networking.k8s.io/v1 Ingress", digest, balancers);
    assert_groups("example.io/v1 Service", digest, &[&balancers.concat()]);
    let gateways: &[&[&str]] =
        &[&["'status':{'addresses':[{'value':'a'}]}"], &["'status':{'addresses':[{'value':'b'}]}"]];
    assert_groups("gateway.networking.k8s.io/v1 Gateway", digest, gateways);
}
